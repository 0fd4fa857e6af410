/* The election's messages as MQTT topics and payloads: the profile "default" of docs/profiles.md. */
#ifndef ELECT_WIRE_H
#define ELECT_WIRE_H

#include "elect.h"

#ifdef __cplusplus
extern "C" {
#endif

#define WIRE_PROBE_PREFIX "arbitration/rtt/"
#define WIRE_REGISTER_TOPIC "arbitration/register"
#define WIRE_ANNOUNCE_TOPIC "arbitration/arbiter"
#define WIRE_WILL_TOPIC "arbitration/will"

typedef struct {
  char topic[sizeof WIRE_PROBE_PREFIX + ELECT_MAX_NAME];
  char payload[ELECT_MAX_NAME + sizeof ",18446744073709.551"];
} wire_publish;

/* Reads a PUBLISH delivered to the node own. The payload may be any bytes, and is copied from.
 * What is not a message of the election, another node's probe included, has the kind ELECT_NONE. */
void wire_parse(const elect_name *own, const char *topic, const uint8_t *payload, size_t size, bool retained, elect_message *m);

/* Writes one of a node's outputs. */
void wire_format(const elect_message *m, wire_publish *p);

#ifdef __cplusplus
}
#endif
#endif
