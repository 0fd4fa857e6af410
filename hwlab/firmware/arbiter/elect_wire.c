#include "elect_wire.h"

#define LONGEST_NUMBER 40
/* A sentinel such as 1e38 must still compare as the slowest. */
#define SLOWEST_NS (UINT64_C(1) << 62)

/* A span is the bytes from at up to end. */
typedef struct {
  const char *at, *end;
} span;

static bool is_digit(span s) { return s.at < s.end && *s.at >= '0' && *s.at <= '9'; }

static unsigned take_digit(span *s) { return (unsigned)(*s->at++ - '0'); }

static bool take(span *s, char c) {
  if (s->at == s->end || *s->at != c) return false;
  s->at++;
  return true;
}

static bool take_minus(span *s) { return !take(s, '+') && take(s, '-'); }

static span without_spaces(span s) {
  while (take(&s, ' ')) continue;
  while (s.at < s.end && s.end[-1] == ' ') s.end--;
  return s;
}

static bool is_padding(char c) { return c == '\0' || c == ' ' || c == '\t' || c == '\r' || c == '\n'; }

/* after returns what follows prefix in s, or NULL if s starts otherwise. */
static const char *after(const char *s, const char *prefix) {
  while (s != NULL && *prefix != '\0') s = *s == *prefix++ ? s + 1 : NULL;
  return s;
}

static bool equal(const char *s, const char *text) { return (s = after(s, text)) != NULL && *s == '\0'; }

static bool parse_name(span s, elect_name *name) {
  s = without_spaces(s);
  return elect_set_name(name, s.at, (size_t)(s.end - s.at));
}

static bool parse_serial(span s, uint32_t *serial) {
  uint64_t value = 0;
  while (is_digit(s) && value <= UINT32_MAX) value = value * 10 + take_digit(&s);
  *serial = (uint32_t)value;
  return s.at == s.end && value <= UINT32_MAX;
}

/* scale returns value times ten to the power, rounded, and at most SLOWEST_NS. */
static uint64_t scale(uint64_t value, int power) {
  for (; power > 0; power--) value = value > SLOWEST_NS / 10 ? SLOWEST_NS : value * 10;
  for (; power < 0; power++) value = (value + (power == -1 ? 5 : 0)) / 10;
  return value;
}

/* parse_rtt reads decimal milliseconds without floating point, which the board lacks. */
static bool parse_rtt(span s, int64_t *ns) {
  s = without_spaces(s);
  if (s.end - s.at > LONGEST_NUMBER) return false;
  bool negative = take_minus(&s), fraction = false, digits = false;
  uint64_t value = 0;
  int power = 6;
  while (is_digit(s) || (!fraction && (fraction = take(&s, '.')))) {
    if (!is_digit(s)) break;
    unsigned digit = take_digit(&s);
    digits = true;
    if (value < SLOWEST_NS / 10) {
      value = value * 10 + digit;
    } else {
      power++;
    }
    if (fraction) power--;
  }
  if (take(&s, 'e') || take(&s, 'E')) {
    int sign = take_minus(&s) ? -1 : 1, exponent = 0;
    if (!is_digit(s)) return false;
    while (is_digit(s) && exponent < 100) exponent = exponent * 10 + (int)take_digit(&s);
    power += sign * exponent;
  }
  *ns = (negative ? -1 : 1) * (int64_t)scale(value, power);
  return digits && s.at == s.end;
}

static bool parse_registration(span s, elect_message *m) {
  const char *number = s.end;
  while (number > s.at && number[-1] != ',') number--;
  return number > s.at && parse_name((span){s.at, number - 1}, &m->node) && parse_rtt((span){number, s.end}, &m->rtt_ns);
}

void wire_parse(const elect_name *own, const char *topic, const uint8_t *payload, size_t size, bool retained, elect_message *m) {
  *m = (elect_message){.kind = ELECT_NONE, .retained = retained};
  if (size == 0) return;
  span s = {(const char *)payload, (const char *)payload + size};
  while (s.at < s.end && is_padding(s.end[-1])) s.end--;
  if (equal(topic, WIRE_WILL_TOPIC) && parse_name(s, &m->node)) m->kind = ELECT_WILL;
  if (equal(topic, WIRE_ANNOUNCE_TOPIC) && parse_name(s, &m->node)) m->kind = ELECT_ANNOUNCE;
  if (equal(topic, WIRE_REGISTER_TOPIC) && parse_registration(s, m)) m->kind = ELECT_REGISTER;
  if (equal(after(topic, WIRE_PROBE_PREFIX), own->text) && parse_serial(s, &m->serial)) m->kind = ELECT_PROBE;
}

/* The put functions end what they write with a NUL, and return its place. */

static char *put(char *to, const char *text) {
  while ((*to = *text++) != '\0') to++;
  return to;
}

static char *put_number(char *to, uint64_t value, size_t least_digits) {
  char digits[sizeof "18446744073709551615"], *end = digits + sizeof digits - 1, *first = end;
  *end = '\0';
  for (; value > 0 || (size_t)(end - first) < least_digits; value /= 10) *--first = (char)('0' + value % 10);
  return put(to, first);
}

void wire_format(const elect_message *m, wire_publish *p) {
  if (m->kind == ELECT_PROBE) {
    put(put(p->topic, WIRE_PROBE_PREFIX), m->node.text);
    put_number(p->payload, m->serial, 1);
    return;
  }
  put(p->topic, m->kind == ELECT_REGISTER ? WIRE_REGISTER_TOPIC : m->kind == ELECT_ANNOUNCE ? WIRE_ANNOUNCE_TOPIC : WIRE_WILL_TOPIC);
  char *end = put(p->payload, m->node.text);
  if (m->kind == ELECT_REGISTER) {
    uint64_t us = (uint64_t)m->rtt_ns / 1000;
    put_number(put(put_number(put(end, ","), us / 1000, 1), "."), us % 1000, 3);
  }
}
