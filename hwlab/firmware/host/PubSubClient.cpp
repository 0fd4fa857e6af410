#include "PubSubClient.h"

#include <string>

using std::string;

namespace {

enum { CONNECT = 0x10, CONNACK = 0x20, PUBLISH = 0x30, SUBSCRIBE = 0x82 };
enum { CLEAN_SESSION = 0x02, HAS_WILL = 0x04, LONGEST_BODY = 253 };

string word(size_t n) { return {char(n >> 8), char(n)}; }

string field(const string &text) { return word(text.size()) + text; }

bool send(WiFiClient &client, int header, const string &body) {
  string packet(1, char(header));
  size_t size = body.size();
  for (; size > 127; size >>= 7) packet += char(size | 128);
  packet += char(size) + body;
  return client.write(reinterpret_cast<const uint8_t *>(packet.data()), packet.size()) == packet.size();
}

// receive returns a packet's first byte, or -1 if the packet is lost or too long.
int receive(WiFiClient &client, string &body) {
  int header = client.read();
  size_t size = 0;
  for (int shift = 0, digit = 128; digit >= 128 && shift < 28; shift += 7) {
    digit = client.read();
    size |= size_t(digit & 127) << shift;
  }
  for (size_t i = 0; i < size && client.connected(); i++) {
    char c = char(client.read());
    if (i < LONGEST_BODY) body += c;
  }
  return client.connected() && size <= LONGEST_BODY ? header : -1;
}

}  // namespace

bool PubSubClient::connect(const char *id, const char *, const char *, const char *willTopic, uint8_t willQos, bool willRetain, const char *will) {
  char flags = char(CLEAN_SESSION | HAS_WILL | willQos << 3 | willRetain << 5);
  string body = field("MQTT") + '\4' + flags + word(keepAlive) + field(id) + field(willTopic) + field(will), answer;
  if (client.connect(host, port) && send(client, CONNECT, body) && receive(client, answer) == CONNACK && answer == word(0)) return true;
  client.stop();
  return false;
}

bool PubSubClient::subscribe(const char *topic) {
  packetId = uint16_t(packetId % 0xffff + 1);
  return send(client, SUBSCRIBE, word(packetId) + field(topic) + '\0');
}

bool PubSubClient::publish(const char *topic, const char *payload, bool retained) {
  return send(client, PUBLISH | int(retained), field(topic) + payload);
}

bool PubSubClient::loop() {
  string body;
  if (client.available() && (receive(client, body) & 0xf0) == PUBLISH && body.size() >= 2) {
    size_t start = 2 + (size_t(uint8_t(body[0])) << 8 | uint8_t(body[1]));
    if (start <= body.size()) {
      string topic = body.substr(2, start - 2);
      callback(topic.data(), reinterpret_cast<uint8_t *>(body.data() + start), unsigned(body.size() - start));
    }
  }
  return client.connected();
}
