#include "elect.h"

bool elect_set_name(elect_name *name, const char *text, size_t size) {
  name->text[0] = '\0';
  if (size == 0 || size > ELECT_MAX_NAME) return false;
  for (size_t i = 0; i < size; i++) {
    if (text[i] < ' ' || text[i] > '~') return false;
  }
  for (size_t i = 0; i < size; i++) name->text[i] = text[i];
  name->text[size] = '\0';
  return true;
}

/* address returns the value of a dotted IPv4 address, or more than any for other text. */
static uint64_t address(const char *s) {
  const uint64_t none = UINT64_MAX;
  uint64_t value = 0;
  for (int part = 0; part < 4; part++) {
    const char *first = s;
    unsigned octet = 0;
    while (*s >= '0' && *s <= '9' && octet <= 255) octet = octet * 10 + (unsigned)(*s++ - '0');
    if (s == first || octet > 255 || (*first == '0' && s - first > 1)) return none;
    if (*s++ != (part < 3 ? '.' : '\0')) return none;
    value = value << 8 | octet;
  }
  return value;
}

int elect_compare_names(const elect_name *a, const elect_name *b) {
  uint64_t x = address(a->text), y = address(b->text);
  if (x != y) return x < y ? -1 : 1;
  size_t i = 0;
  while (a->text[i] != '\0' && a->text[i] == b->text[i]) i++;
  return a->text[i] - b->text[i];
}
