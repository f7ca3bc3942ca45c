package config

import (
	"strings"
	"testing"

	"github.com/turnlog/turnlog/registry"
)

func TestPricesAndLimits(t *testing.T) {
	const demo = "[agents.a]\nkind = 'demo'\n"
	type prices = map[string]registry.Prices
	for text, want := range map[string]*registry.Budget{
		"": nil,
		"max_cost = 5\nmax_tokens_per_session = 2_000_000": {Prices: prices{}, MaxCost: 5, MaxTokens: 2e6},
		"[agents.a.prices]\ninput = 3\noutput = 15\n'gpt-4.1' = {input = 2, output = 8, cache_read = 0.5}": {Prices: prices{
			"": {Input: 3, Output: 15, CacheRead: 3, CacheWrite: 3}, "gpt-4.1": {Input: 2, Output: 8, CacheRead: 0.5, CacheWrite: 2},
		}},
	} {
		c, _ := mustOpen(t, "--config", write(t, demo+text))
		agents, err := c.Open(Host{})
		if err != nil {
			t.Fatal(err)
		}
		same(t, text, agents[0].Budget, want)
	}
	for line, want := range map[string]string{
		"max_cost = '$5'":      "3: agents.a.max_cost: must be US dollars",
		"max_cost = nan":       "must be US dollars",
		"max_cost = 0":         "must be above 0",
		"prices = {input = 3}": "agents.a.prices.output: is required",
		"prices = {input = 3, output = 1, cached = 1}": "agents.a.prices.cached: unknown key",
		"prices.gpt-4.1 = {input = 3, output = 1}":     "in quotes",
	} {
		if _, _, err := open("--config", write(t, demo+line)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", line, err, want)
		}
	}
}
