/* Lets a test drive the core. It answers each line of input with one line:
 *
 *   node NAME RULES PERIOD_MS               ok
 *   step NOW_US INPUT RETAINED TOPIC xHEX   phase, arbiter, wait or -1, then topic, payload, retain and rule of each output
 *   parse TOPIC xHEX                        kind, name, RTT in ns, serial
 *
 * Tabs separate the fields of an answer. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "elect_wire.h"

static elect_node node;

/* unhex allocates the exact size, so that the address sanitizer sees a read beyond it. */
static uint8_t *unhex(const char *hex, size_t *size) {
  *size = strlen(hex) / 2;
  uint8_t *bytes = malloc(*size);
  for (size_t i = 0; i < *size; i++) sscanf(hex + 2 * i, "%2hhx", &bytes[i]);
  return bytes;
}

static void parse(const char *topic, const char *hex, bool retained, elect_message *m) {
  size_t size;
  uint8_t *payload = unhex(hex, &size);
  wire_parse(&node.name, topic, payload, size, retained, m);
  free(payload);
}

static void step(uint32_t now, elect_input input, const elect_message *m) {
  elect_outputs out;
  elect_step(&node, now, input, m, &out);
  printf("%d\t%s\t%ld", node.phase, node.arbiter.text, node.connected ? (long)elect_wait_us(&node) : -1);
  for (size_t i = 0; i < out.count; i++) {
    wire_publish p;
    wire_format(&out.messages[i], &p);
    printf("\t%s\t%s\t%d\t%s", p.topic, p.payload, out.messages[i].retained, out.messages[i].rule);
  }
}

int main(void) {
  static char line[8192], word[256], hex[4096];
  while (fgets(line, sizeof line, stdin)) {
    unsigned a, b, c;
    elect_message m;
    elect_name name;
    if (sscanf(line, "node %255s %u %u", word, &a, &b) == 3 && elect_set_name(&name, word, strlen(word))) {
      elect_init(&node, &name, (elect_rules)a, b);
      printf("ok");
    } else if (sscanf(line, "step %u %u %u %255s %4095s", &a, &b, &c, word, hex) == 5) {
      parse(word, hex + 1, c, &m);
      step(a, (elect_input)b, &m);
    } else if (sscanf(line, "parse %255s %4095s", word, hex) == 2) {
      parse(word, hex + 1, false, &m);
      printf("%d\t%s\t%" PRId64 "\t%" PRIu32, m.kind, m.node.text, m.rtt_ns, m.serial);
    } else {
      fprintf(stderr, "not understood: %s", line);
      return 1;
    }
    putchar('\n');
    fflush(stdout);
  }
  return 0;
}
