#pragma once

#include <ESP8266WiFi.h>

// PubSubClient hides the retain flag from its callback, and the hardened rules need it.
// Version 2.8 reads at most one packet in loop(), byte by byte, so the first byte read is its header.
class HeaderClient : public WiFiClient {
 public:
  void beginPacket() { header = -1; }
  bool retained() const { return header >= 0 && (header & 1) != 0; }

  using WiFiClient::read;
  int read() override {
    int c = WiFiClient::read();
    if (header < 0) header = c;
    return c;
  }

 private:
  int header = -1;
};
