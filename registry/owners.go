package registry

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/turnlog/turnlog/journal/event"
)

// OwnerPolicy is what end users may do with an agent. The HTTP API enforces it; the registry trusts its callers.
type OwnerPolicy struct {
	// Settings names those that they may change. If it is nil, they are model and tools.
	Settings []string
	// StaffApproves keeps them from approving permission gates. They can still deny one.
	StaffApproves bool
	// Fields names the extra fields of their requests that a remote agent gets. If it is nil, that is state.
	Fields []string
}

// MayPass reports whether a remote agent gets an extra field of an end user's request.
func (p *OwnerPolicy) MayPass(field string) bool {
	return p != nil && (slices.Contains(p.Fields, field) || p.Fields == nil && field == "state")
}

// MaySet reports whether end users may change a setting. A nil policy allows nothing.
func (p *OwnerPolicy) MaySet(setting string) bool {
	if p != nil && p.Settings == nil {
		return setting == "model" || setting == "tools"
	}
	return p != nil && slices.Contains(p.Settings, setting)
}

// Check refuses a policy that names a setting which does not exist.
func (p *OwnerPolicy) Check() error {
	if p == nil {
		return nil
	}
	for _, setting := range p.Settings {
		if _, known := settingRules[setting]; !known {
			return fmt.Errorf("%q is no setting; they are %s", setting, strings.Join(slices.Sorted(maps.Keys(settingRules)), ", "))
		}
	}
	return nil
}

// bytesPerToken is for estimates, on the high side.
const bytesPerToken = 3

// OnUsage calls count with the tokens that a session which has an owner uses: those that
// its agent reports, and an estimate for an answer that was cut short before that. count must not block.
func (r *Registry) OnUsage(count func(owner string, usage event.Usage)) {
	r.usage.mu.Lock()
	defer r.usage.mu.Unlock()
	r.usage.watchers = append(r.usage.watchers, count)
}

type usageWatchers struct {
	mu       sync.RWMutex
	watchers []func(owner string, usage event.Usage)
}

// tellUsage also counts what an agent reports after its turn has ended or its session was deleted.
func (s *session) tellUsage(usage event.Usage) {
	s.mu.Lock()
	owner, w := s.state.Owner, &s.registry.usage
	s.mu.Unlock()
	if owner == "" {
		return
	}
	w.mu.RLock()
	defer w.mu.RUnlock()
	for _, count := range w.watchers {
		count(owner, usage)
	}
}
