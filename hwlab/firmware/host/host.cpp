// Runs the sketch as a POSIX program: node HOST:PORT NAME paper|hardened KEEPALIVE_S
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include <chrono>
#include <string>

static char **arguments;
static std::string brokerHost;
static uint16_t brokerPort;

#define SETTINGS_GIVEN
#define WIFI_SSID ""
#define WIFI_PASSWORD ""
#define BROKER_HOST brokerHost.c_str()
#define BROKER_PORT brokerPort
#define BROKER_USER nullptr
#define BROKER_PASSWORD nullptr
#define NODE_NAME arguments[2]
#define RULES (strcmp(arguments[3], "hardened") == 0 ? ELECT_HARDENED : ELECT_PAPER)
#define KEEPALIVE_S uint16_t(atoi(arguments[4]))
#define REGISTER_EVERY_MS 1000
#include "arbiter.ino"

EspClass ESP;
HardwareSerial Serial;
ESP8266WiFiClass WiFi;

// Both clocks have 32 bits, as on the board, and wrap two seconds after the start.
static int64_t sinceWrap() {
  using namespace std::chrono;
  static const auto wrap = steady_clock::now() + seconds(2);
  return duration_cast<microseconds>(steady_clock::now() - wrap).count();
}

unsigned long micros() { return uint32_t(sinceWrap()); }
unsigned long millis() { return uint32_t(sinceWrap() / 1000); }

// Like a chip's, the id is the same after a restart.
uint32_t EspClass::getChipId() { return uint32_t(std::hash<std::string>{}(NODE_NAME) & 0xffffff); }

size_t HardwareSerial::printf(const char *format, ...) {
  va_list values;
  va_start(values, format);
  int size = vdprintf(STDOUT_FILENO, format, values);
  va_end(values);
  return size_t(size);
}

int WiFiClient::connect(const char *host, uint16_t port) {
  stop();
  addrinfo wanted = {}, *found;
  wanted.ai_family = AF_INET;
  wanted.ai_socktype = SOCK_STREAM;
  if (getaddrinfo(host, std::to_string(port).c_str(), &wanted, &found) != 0) return 0;
  socket = ::socket(AF_INET, SOCK_STREAM, 0);
  timeval limit = {time_t(timeout / 1000), 0};
  for (int option : {SO_RCVTIMEO, SO_SNDTIMEO}) setsockopt(socket, SOL_SOCKET, option, &limit, sizeof limit);
  if (::connect(socket, found->ai_addr, found->ai_addrlen) != 0) stop();
  freeaddrinfo(found);
  return connected();
}

// Its wait of a millisecond keeps loop() from spinning.
int WiFiClient::available() {
  pollfd readable = {socket, POLLIN, 0};
  return poll(&readable, 1, 1) > 0;
}

int WiFiClient::read() {
  uint8_t c;
  if (::read(socket, &c, 1) == 1) return c;
  stop();
  return -1;
}

size_t WiFiClient::write(const uint8_t *bytes, size_t size) { return ::write(socket, bytes, size) == ssize_t(size) ? size : 0; }

void WiFiClient::stop() {
  if (connected()) close(socket);
  socket = -1;
}

void WiFiClient::setNoDelay(bool on) {
  int value = on;
  setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &value, sizeof value);
}

int main(int count, char **words) {
  const char *colon = count == 5 ? strrchr(words[1], ':') : nullptr;
  if (colon == nullptr || (strcmp(words[3], "paper") != 0 && strcmp(words[3], "hardened") != 0) || atoi(words[4]) < 1) {
    fprintf(stderr, "usage: %s HOST:PORT NAME paper|hardened KEEPALIVE_S\n", words[0]);
    return 2;
  }
  arguments = words;
  brokerHost.assign(words[1], size_t(colon - words[1]));
  brokerPort = uint16_t(atoi(colon + 1));
  signal(SIGPIPE, SIG_IGN);
  setup();
  for (;;) loop();
}
