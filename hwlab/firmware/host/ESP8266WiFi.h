// A stand-in for the part of the ESP8266 Arduino core that the sketch uses. host.cpp puts it on POSIX.
#pragma once

#include <stddef.h>
#include <stdint.h>

#if __STDC_HOSTED__
#include <stdio.h>
#include <string.h>
#else
extern "C" int snprintf(char *, size_t, const char *, ...);
extern "C" size_t strlen(const char *);
#endif

unsigned long millis();
unsigned long micros();

struct String {
  const char *text;
  const char *c_str() const { return text; }
};

struct EspClass {
  uint32_t getChipId();
  String getResetReason() { return {"none, as this is a host build"}; }
};

struct HardwareSerial {
  void begin(unsigned long) {}
  size_t printf(const char *format, ...) __attribute__((format(printf, 2, 3)));
};

enum WiFiMode_t { WIFI_STA = 1 };
enum WiFiSleepType_t { WIFI_NONE_SLEEP = 0 };
enum wl_status_t { WL_CONNECTED = 3 };

struct ESP8266WiFiClass {
  void persistent(bool) {}
  bool mode(WiFiMode_t) { return true; }
  bool setSleepMode(WiFiSleepType_t) { return true; }
  bool setAutoReconnect(bool) { return true; }
  wl_status_t begin(const char *, const char *) { return WL_CONNECTED; }
  wl_status_t status() { return WL_CONNECTED; }
};

extern EspClass ESP;
extern HardwareSerial Serial;
extern ESP8266WiFiClass WiFi;

class WiFiClient {
 public:
  int connect(const char *host, uint16_t port);
  uint8_t connected() { return socket >= 0; }
  int available();
  // Unlike the board's, it waits for a byte until the timeout.
  virtual int read();
  size_t write(const uint8_t *bytes, size_t size);
  void stop();
  void setNoDelay(bool on);
  void setTimeout(unsigned long ms) { timeout = ms; }

 private:
  int socket = -1;
  unsigned long timeout = 5000;
};
