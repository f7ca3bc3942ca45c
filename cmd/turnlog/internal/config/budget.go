package config

import (
	"cmp"
	"math"
	"slices"

	"github.com/turnlog/turnlog/registry"
)

// readBudget reads the prices and limits of an agent of any kind. It gives nil if there are none.
func readBudget(t *table) *registry.Budget {
	b := registry.Budget{Prices: map[string]registry.Prices{}, MaxTokens: int64(t.number("max_tokens_per_session", 1, math.MaxInt64))}
	if b.MaxCost = t.dollars("max_cost", 0); t.has("max_cost") && b.MaxCost == 0 {
		t.fail("max_cost", "must be above 0; leave it out for no limit")
	}
	prices := t.table("prices")
	for _, key := range prices.keys() {
		if _, isModel := prices.values[key].(map[string]any); isModel {
			model := prices.table(key)
			if b.Prices[key] = readPrices(model); model.hasTables() {
				prices.fail(key, "write a model's name in quotes if it has a dot")
			}
		}
	}
	if len(prices.values) > len(b.Prices) {
		b.Prices[""] = readPrices(prices)
	}
	if len(b.Prices) == 0 && cmp.Or(b.MaxCost, float64(b.MaxTokens)) == 0 {
		return nil
	}
	return &b
}

func readPrices(t *table) registry.Prices {
	t.require("input", "output")
	input := t.dollars("input", 0)
	p := registry.Prices{Input: input, Output: t.dollars("output", 0), CacheRead: t.dollars("cache_read", input), CacheWrite: t.dollars("cache_write", input)}
	t.refuseOthers()
	return p
}

func (t *table) hasTables() bool {
	return slices.ContainsFunc(t.keys(), func(key string) bool { _, isTable := t.values[key].(map[string]any); return isTable })
}

func (t *table) dollars(key string, fallback float64) float64 {
	value, isSet := get[any](t, key, "")
	if !isSet {
		return fallback
	}
	amount, isNumber := decimalOf(value)
	if inRange := amount >= 0 && amount <= 1e6; !isNumber || !inRange {
		t.fail(key, "must be US dollars from 0 to 1000000, such as 2.5, without quotes or a $")
	}
	return amount
}
