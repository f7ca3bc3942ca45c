package acp

import (
	"cmp"
	"encoding/json"
	"strings"
	"sync"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/turns"
)

// costs passes a program's usage updates on to the turn that has the process.
// Their cost is a running total of the program's own session, which goes on after a resume.
type costs struct {
	mu       sync.Mutex
	meter    turns.Meter // nil between turns, when a cost waits for the next
	reported float64
	charged  float64 // the part of the total that turns have been given
	counted  int     // tokens of the model's latest request
}

// meterTurn gives turn what the program reports until done, which stores how far the total has been charged.
func (c *child) meterTurn(turn agent.Turn) (done func()) {
	meter := turns.MeterOf(turn)
	meter.UseModel(*cmp.Or(c.model.Load(), new("")))
	c.costs.attach(meter, c.memo.Cost)
	return func() {
		if charged := c.costs.detach(); charged != c.memo.Cost {
			if c.memo.Cost = charged; c.past == "" { // Until then, the journal must not learn of this record.
				_ = c.memo.save(turn) // If this fails, so does the turn's end.
			}
		}
	}
}

func (c *costs) attach(meter turns.Meter, charged float64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.meter, c.charged, c.counted = meter, charged, 0
	c.charge()
}

func (c *costs) detach() (charged float64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.meter = nil
	return c.charged
}

// note takes a usage update. Its tokens are those of one request to the model, which may be told several times as they rise.
func (c *costs) note(data json.RawMessage) {
	var update struct {
		Used int
		Cost struct {
			Amount   float64
			Currency string
		}
	}
	if json.Unmarshal(data, &update) != nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if strings.EqualFold(update.Cost.Currency, "USD") && update.Cost.Amount > 0 { // Programs say 0 for a model whose prices they lack.
		c.reported = update.Cost.Amount
	}
	if c.meter == nil {
		return
	}
	if c.charge(); update.Used > c.counted {
		c.meter.Estimate(update.Used - c.counted)
		c.counted = update.Used
	}
}

// callEnded notes that the model will be asked again.
func (c *costs) callEnded() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counted = 0
}

func (c *costs) charge() {
	switch {
	case c.reported == 0 || c.reported == c.charged:
		return
	case c.reported < c.charged: // The program has begun to count again.
		c.meter.Charge(c.reported)
	default:
		c.meter.Charge(c.reported - c.charged)
	}
	c.charged = c.reported
}
