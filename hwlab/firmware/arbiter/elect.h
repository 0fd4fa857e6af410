/* One node of the arbiter election, as a state machine with no heap, clock,
 * socket or C library. It mirrors the Go package replay/elect function for
 * function; docs/election.md gives the rules and the reasons for them. */
#ifndef ELECT_H
#define ELECT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
  ELECT_MAX_NAME = 47,   /* bytes */
  ELECT_MAX_NODES = 64,  /* registrations of further names are ignored */
  ELECT_MAX_OUTPUTS = 4, /* a probe, a registration, the end of listening, and the input's answer */
  ELECT_WINDOW = 8       /* echoes in the mean */
};

typedef enum { ELECT_PAPER, ELECT_HARDENED } elect_rules;
typedef enum { ELECT_STARTUP, ELECT_APPLICATION, ELECT_SELECTION } elect_phase;
typedef enum { ELECT_TICK, ELECT_CONNECTED, ELECT_DELIVERED, ELECT_DISCONNECTED, ELECT_LEAVING } elect_input;
typedef enum { ELECT_NONE, ELECT_WILL, ELECT_REGISTER, ELECT_ANNOUNCE, ELECT_PROBE } elect_kind;

/* A name is printable ASCII. The empty one is nobody. */
typedef struct {
  char text[ELECT_MAX_NAME + 1];
} elect_name;

typedef struct {
  elect_kind kind;
  elect_name node;
  int64_t rtt_ns;   /* of a registration */
  uint32_t serial;  /* of a probe */
  bool retained;    /* it was delivered so, or is to be published so */
  const char *rule; /* that asks for an output */
} elect_message;

typedef struct {
  size_t count;
  elect_message messages[ELECT_MAX_OUTPUTS];
} elect_outputs;

typedef struct {
  elect_name node;
  int64_t rtt_ns;
} elect_candidate;

/* Times are microseconds on a clock of 64 bits that elect_step keeps. */
typedef struct {
  uint64_t period, next_probe, next_register;
  uint32_t serial;
  struct {
    uint32_t serial; /* 0 once echoed */
    uint64_t sent;
  } probes[ELECT_WINDOW];
  uint64_t rtts[ELECT_WINDOW];
  uint64_t echoes;
} elect_meter;

/* A driver may read name, connected, phase and arbiter, and writes nothing. */
typedef struct {
  elect_name name;
  bool connected;
  elect_phase phase;
  elect_name arbiter;

  elect_rules rules;
  uint64_t now;
  elect_meter meter;
  elect_candidate table[ELECT_MAX_NODES];
  size_t known;
  bool claimed; /* it has announced itself, and awaits the echo */
  bool listening;
  uint64_t listen_until;
  bool unheard; /* its arbiter is from a retained announcement, and has not greeted it */
} elect_node;

/* Switches a node on. A period of 0 is one second. */
void elect_init(elect_node *n, const elect_name *name, elect_rules rules, uint32_t register_every_ms);

/* Takes one input, with its message if it is a delivery, and sets out to what the node publishes.
 * The clock may wrap, as micros() does, so long as steps are less than 71 minutes apart. */
void elect_step(elect_node *n, uint32_t now_us, elect_input input, const elect_message *delivered, elect_outputs *out);

/* Returns how long after its last step a connected node needs a tick. */
uint32_t elect_wait_us(const elect_node *n);

/* Fills name from text of any bytes. Returns false, and leaves nobody, if that is no name. */
bool elect_set_name(elect_name *name, const char *text, size_t size);

/* Orders names: IPv4 addresses first and as numbers, then the others as text. */
int elect_compare_names(const elect_name *a, const elect_name *b);

#ifdef __cplusplus
}
#endif
#endif
