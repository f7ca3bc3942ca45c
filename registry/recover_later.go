package registry

import "errors"

// fewGates is how many open gates a start takes up before it serves.
const fewGates = 32

// recover settles the sessions that have unfinished work. A clean stop leaves only turns that are parked, and those read
// the same before and after. So if there are many, they are taken up in the background, or by the first request that needs one.
func (r *Registry) recover() error {
	stats, statsErr := r.journal.Stats()
	gates, gatesErr := r.reader.CountGates()
	if statsErr != nil || gatesErr != nil || !stats.ClosedCleanly || gates <= fewGates {
		return r.recoverAll(recoveryWidth)
	}
	r.recovering.Store(true)
	r.workers.Go(func() {
		if err := r.recoverAll(1); err == nil {
			r.recovering.Store(false)
		} else if !errors.Is(err, ErrClosed) {
			r.opts.Log.Error().Err(err).Msg("the waiting sessions were not recovered, so each will be when it is next used")
		}
	})
	return nil
}
