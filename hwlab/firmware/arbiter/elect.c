#include "elect.h"

#define PROBE_EVERY_US 1000000u
#define LISTEN_PERIODS 3u

static const elect_name nobody = {""};

static bool same(const elect_name *a, const elect_name *b) { return elect_compare_names(a, b) == 0; }

static bool hardened(const elect_node *n) { return n->rules == ELECT_HARDENED; }

static elect_message *publish(const elect_node *n, elect_kind kind, const char *rule, elect_outputs *out) {
  elect_message *m = &out->messages[out->count++];
  *m = (elect_message){.kind = kind, .node = n->name, .retained = kind == ELECT_ANNOUNCE, .rule = rule};
  return m;
}

/* Rule 2: time probes, and register their mean. */

static void meter_start(elect_meter *m, uint64_t now) {
  m->next_probe = now;
  m->next_register = now + PROBE_EVERY_US / 2;
  for (size_t i = 0; i < ELECT_WINDOW; i++) m->probes[i].serial = 0;
}

/* following returns the first beat after now. Beats that were missed are dropped. */
static uint64_t following(uint64_t beat, uint64_t period, uint64_t now) {
  return beat + ((now - beat) / period + 1) * period;
}

static int64_t meter_mean_ns(const elect_meter *m) {
  uint64_t sum = 0;
  for (size_t i = 0; i < ELECT_WINDOW; i++) sum += m->rtts[i];
  return (int64_t)(sum / (m->echoes < ELECT_WINDOW ? m->echoes : ELECT_WINDOW) * 1000);
}

static void meter_tick(elect_node *n, elect_outputs *out) {
  elect_meter *m = &n->meter;
  if (n->now >= m->next_probe) {
    m->next_probe = following(m->next_probe, PROBE_EVERY_US, n->now);
    m->serial++;
    m->probes[m->serial % ELECT_WINDOW].serial = m->serial;
    m->probes[m->serial % ELECT_WINDOW].sent = n->now;
    publish(n, ELECT_PROBE, "measure", out)->serial = m->serial;
  }
  if (n->now >= m->next_register) {
    m->next_register = following(m->next_register, m->period, n->now);
    if (m->echoes > 0) publish(n, ELECT_REGISTER, "measure", out)->rtt_ns = meter_mean_ns(m);
  }
}

static void meter_echo(elect_meter *m, uint64_t now, uint32_t serial) {
  size_t slot = serial % ELECT_WINDOW;
  if (serial == 0 || m->probes[slot].serial != serial) return;
  m->probes[slot].serial = 0;
  m->rtts[m->echoes++ % ELECT_WINDOW] = now - m->probes[slot].sent;
}

/* find returns a name's place in the table, which is the next free one if it has none. */
static size_t find(const elect_node *n, const elect_name *node) {
  size_t i = 0;
  while (i < n->known && !same(&n->table[i].node, node)) i++;
  return i;
}

static bool wins(const elect_node *n) {
  size_t own = find(n, &n->name);
  if (own == n->known) return false;
  for (const elect_candidate *rival = n->table; rival < n->table + n->known; rival++) {
    if (rival->rtt_ns < n->table[own].rtt_ns) return false;
    if (rival->rtt_ns == n->table[own].rtt_ns && hardened(n) && elect_compare_names(&rival->node, &n->name) < 0) return false;
  }
  return true;
}

/* Rule 4: the node whose registered RTT is lowest announces itself. */
static void choose(elect_node *n, const char *rule, elect_outputs *out) {
  if (n->claimed || !wins(n)) return;
  n->claimed = true;
  publish(n, ELECT_ANNOUNCE, rule, out);
}

static void enter(elect_node *n, elect_phase phase, const elect_name *arbiter) {
  n->phase = phase;
  n->arbiter = *arbiter;
  n->claimed = n->unheard = false;
}

static void begin_selection(elect_node *n, const char *rule, elect_outputs *out) {
  enter(n, ELECT_SELECTION, &nobody);
  choose(n, rule, out);
}

static void on_connected(elect_node *n) {
  if (hardened(n)) {
    enter(n, ELECT_STARTUP, &nobody);
    n->known = 0;
  }
  n->connected = true;
  n->listening = n->phase == ELECT_STARTUP;
  n->listen_until = n->now + LISTEN_PERIODS * n->meter.period;
  meter_start(&n->meter, n->now);
}

static void end_listening(elect_node *n, elect_outputs *out) {
  if (!n->listening || n->now < n->listen_until) return;
  n->listening = false;
  if (n->phase == ELECT_STARTUP || n->unheard) begin_selection(n, "listen-first", out);
}

/* Rule 2: keep the latest value per name. */
static void on_registration(elect_node *n, const elect_name *node, int64_t rtt_ns, elect_outputs *out) {
  size_t i = find(n, node);
  bool newcomer = i == n->known;
  if (i == ELECT_MAX_NODES) return;
  if (newcomer) n->known++;
  n->table[i] = (elect_candidate){*node, rtt_ns};
  if (!hardened(n)) return;
  if (n->phase == ELECT_SELECTION) {
    choose(n, "select-again", out);
  } else if (newcomer && !same(node, &n->name) && same(&n->arbiter, &n->name)) {
    publish(n, ELECT_ANNOUNCE, "greet-newcomer", out);
  }
}

/* Rule 3: the departed is no candidate, and if it was the arbiter, selection begins. */
static void on_will(elect_node *n, const elect_name *node, elect_outputs *out) {
  size_t i = find(n, node);
  if (i < n->known) n->table[i] = n->table[--n->known];
  if (n->phase == ELECT_APPLICATION && same(node, &n->arbiter)) {
    begin_selection(n, "lowest-announces", out);
  } else if (n->phase == ELECT_SELECTION && hardened(n)) {
    choose(n, "select-again", out);
  }
}

/* Rule 5: the last announcement delivered stands. */
static void on_announcement(elect_node *n, const elect_name *node, bool retained) {
  enter(n, ELECT_APPLICATION, node);
  n->unheard = retained && hardened(n) && !same(node, &n->name);
}

static void on_message(elect_node *n, const elect_message *m, elect_outputs *out) {
  bool stale = m->retained && hardened(n);
  if (m->kind == ELECT_PROBE) meter_echo(&n->meter, n->now, m->serial);
  if (m->kind == ELECT_ANNOUNCE) on_announcement(n, &m->node, m->retained);
  if (m->kind == ELECT_REGISTER && !stale) on_registration(n, &m->node, m->rtt_ns, out);
  if (m->kind == ELECT_WILL && !stale) on_will(n, &m->node, out);
}

void elect_init(elect_node *n, const elect_name *name, elect_rules rules, uint32_t register_every_ms) {
  /* Byte by byte, since a compound literal of this size could take most of the board's stack. */
  for (size_t i = 0; i < sizeof *n; i++) ((unsigned char *)n)[i] = 0;
  n->name = *name;
  n->rules = rules;
  n->meter.period = (uint64_t)(register_every_ms ? register_every_ms : 1000) * 1000;
}

void elect_step(elect_node *n, uint32_t now_us, elect_input input, const elect_message *delivered, elect_outputs *out) {
  n->now += (uint32_t)(now_us - (uint32_t)n->now);
  out->count = 0;
  if (input == ELECT_CONNECTED) {
    on_connected(n);
    meter_tick(n, out);
    return;
  }
  if (input == ELECT_DISCONNECTED) n->connected = false;
  if (!n->connected) return;
  meter_tick(n, out);
  end_listening(n, out);
  if (input == ELECT_DELIVERED) on_message(n, delivered, out);
  if (input == ELECT_LEAVING) {
    if (hardened(n)) publish(n, ELECT_WILL, "will-before-leaving", out);
    n->connected = false;
  }
}

uint32_t elect_wait_us(const elect_node *n) {
  uint64_t at = n->meter.next_probe < n->meter.next_register ? n->meter.next_probe : n->meter.next_register;
  if (n->listening && n->listen_until < at) at = n->listen_until;
  return (uint32_t)(at - n->now);
}
