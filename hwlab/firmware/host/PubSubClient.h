// A minimal MQTT 3.1.1 client with the signatures of PubSubClient 2.8. Like that, it reads one
// packet in loop(), byte by byte, and drops one above 256 bytes. It has QoS 0 only, no login, and
// no ping, since a node probes every second.
#pragma once

#include <ESP8266WiFi.h>

class PubSubClient {
 public:
  typedef void (*Callback)(char *, uint8_t *, unsigned int);

  explicit PubSubClient(WiFiClient &c) : client(c) {}
  PubSubClient &setServer(const char *h, uint16_t p) { return host = h, port = p, *this; }
  PubSubClient &setKeepAlive(uint16_t seconds) { return keepAlive = seconds, *this; }
  PubSubClient &setSocketTimeout(uint16_t) { return *this; }
  PubSubClient &setCallback(Callback c) { return callback = c, *this; }

  bool connect(const char *id, const char *user, const char *password, const char *willTopic, uint8_t willQos, bool willRetain, const char *will);
  bool subscribe(const char *topic);
  bool publish(const char *topic, const char *payload, bool retained);
  bool loop();
  int state() { return client.connected() ? 0 : -1; }

 private:
  WiFiClient &client;
  const char *host = nullptr;
  uint16_t port = 0, keepAlive = 15, packetId = 0;
  Callback callback = nullptr;
};
