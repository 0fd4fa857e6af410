package mutex

import "github.com/willshark/willshark/decode/token"

// Memory is what an ordinary node keeps from one token to the next.
type Memory struct {
	Phase uint16
	Lost  bool // it has asked to join, and not entered since
}

// Receive applies an ordinary node's rules to the token t, and reports whether
// the node enters. Whatever its phase, the token is then to be forwarded [P].
func (m *Memory) Receive(p *Params, id token.ID, t *Message) (enters bool) {
	member := t.of(id).place != 0
	if m.Lost && member {
		// [O] Else a readmitted node is skipped until the numbers wrap.
		m.Phase = p.after(t.phase, uint32(p.MaxPhase))
	}
	if p.Variant == Nishikawa && member && t.phase == p.after(m.Phase, 2) {
		// [P] It kept its place through a phase in which its turn never came.
		m.Phase = p.after(m.Phase, 1)
	}
	if t.isHead(id) {
		t.addVisit(id) // [P]
		if enters = t.phase == p.after(m.Phase, 1); enters {
			m.Phase, m.Lost = t.phase, false
		}
	}
	if p.Variant == ChenWelch || member && (t.phase == m.Phase || t.phase == p.after(m.Phase, 1)) {
		t.addRoute(id) // [P]
	}
	return enters
}
