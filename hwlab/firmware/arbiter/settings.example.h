// Copy this file to settings.h, which git ignores, and fill it in.
#define WIFI_SSID "my-network"
#define WIFI_PASSWORD "my-password"

#define BROKER_HOST "192.0.2.1"
#define BROKER_PORT 1883
#define BROKER_USER nullptr // or "name"
#define BROKER_PASSWORD nullptr

#define RULES ELECT_PAPER // or ELECT_HARDENED; the same on every node
#define KEEPALIVE_S 2
#define REGISTER_EVERY_MS 1000

// The name in messages. Left empty it is the client id, so one build serves every board.
#define NODE_NAME ""
