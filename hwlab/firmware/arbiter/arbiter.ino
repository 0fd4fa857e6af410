// A node of the arbiter election on an ESP8266. docs/firmware.md says how to flash it.
#include <ESP8266WiFi.h>
#include <PubSubClient.h>

#include "elect_wire.h"
#include "header_client.h"
#ifndef SETTINGS_GIVEN
#include "settings.h"
#endif

// At the ROM's own rate, its boot line and ours are readable in one log.
const unsigned long BAUD = 74880;
const uint32_t RETRY_MS = 1000;
// PubSubClient waits for the broker in connect(), and for the rest of a packet in loop().
const uint16_t PATIENCE_S = 2;

HeaderClient network;
PubSubClient mqtt(network);
char clientId[sizeof "esp-ffffffff"];
elect_node node;
elect_message delivered;
uint32_t lastAttempt;

void onPublish(char *topic, uint8_t *payload, unsigned int size) {
  // The library has one buffer for both directions, so answers wait until loop() has the copy.
  wire_parse(&node.name, topic, payload, size, network.retained(), &delivered);
}

void step(elect_input input) {
  const elect_phase phase = node.phase;
  const elect_name arbiter = node.arbiter;
  elect_outputs out;
  elect_step(&node, (uint32_t)micros(), input, &delivered, &out);
  for (size_t i = 0; i < out.count; i++) {
    wire_publish p;
    wire_format(&out.messages[i], &p);
    // After half a packet the stream is lost. Closing it has the broker send the will.
    if (!mqtt.publish(p.topic, p.payload, out.messages[i].retained)) network.stop();
  }
  // Printing comes last, to stay out of the latency that is being measured.
  if (node.phase == ELECT_SELECTION && phase != ELECT_SELECTION) Serial.printf("selecting\n");
  if (node.phase == ELECT_APPLICATION && elect_compare_names(&arbiter, &node.arbiter) != 0) {
    Serial.printf("arbiter is %s\n", node.arbiter.text);
  }
}

void join() {
  if (!mqtt.connect(clientId, BROKER_USER, BROKER_PASSWORD, WIRE_WILL_TOPIC, 0, false, node.name.text)) {
    Serial.printf("cannot connect to the broker: state %d\n", mqtt.state());
    return;
  }
  network.setNoDelay(true);  // it does nothing before connecting
  char probes[sizeof WIRE_PROBE_PREFIX + ELECT_MAX_NAME];
  snprintf(probes, sizeof probes, WIRE_PROBE_PREFIX "%s", node.name.text);
  // Wills come first, so that none is missed after the retained announcement.
  if (!(mqtt.subscribe(WIRE_WILL_TOPIC) && mqtt.subscribe(WIRE_ANNOUNCE_TOPIC) && mqtt.subscribe(WIRE_REGISTER_TOPIC) && mqtt.subscribe(probes))) {
    network.stop();
    return;
  }
  step(ELECT_CONNECTED);
  Serial.printf("connected\n");
}

void setup() {
  snprintf(clientId, sizeof clientId, "esp-%06x", (unsigned)ESP.getChipId());
  elect_name name;
  if (!elect_set_name(&name, NODE_NAME, strlen(NODE_NAME))) elect_set_name(&name, clientId, strlen(clientId));
  elect_init(&node, &name, RULES, REGISTER_EVERY_MS);

  Serial.begin(BAUD);
  Serial.printf("\nReset reason: %s\nnode %s\n", ESP.getResetReason().c_str(), name.text);

  WiFi.persistent(false);  // a power cut must never meet a write to the flash
  WiFi.mode(WIFI_STA);
  WiFi.setSleepMode(WIFI_NONE_SLEEP);
  WiFi.setAutoReconnect(true);
  WiFi.begin(WIFI_SSID, WIFI_PASSWORD);

  network.setTimeout(PATIENCE_S * 1000);
  mqtt.setServer(BROKER_HOST, BROKER_PORT);
  mqtt.setKeepAlive(KEEPALIVE_S);
  mqtt.setSocketTimeout(PATIENCE_S);
  mqtt.setCallback(onPublish);
  lastAttempt = (uint32_t)millis() - RETRY_MS;
}

void loop() {
  delivered.kind = ELECT_NONE;
  network.beginPacket();
  if (mqtt.loop()) {
    step(delivered.kind == ELECT_NONE ? ELECT_TICK : ELECT_DELIVERED);
    return;
  }
  if (node.connected) Serial.printf("connection lost: state %d\n", mqtt.state());
  step(ELECT_DISCONNECTED);  // every pass, so that the core sees each turn of the clock
  if (WiFi.status() == WL_CONNECTED && (uint32_t)millis() - lastAttempt >= RETRY_MS) {
    join();
    lastAttempt = (uint32_t)millis();
  }
}
