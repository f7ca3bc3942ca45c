package acp_test

import (
	"fmt"
	"testing"

	"github.com/turnlog/turnlog/agent/acp"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/registry"
)

func TestEachTurnGetsItsPartOfTheRunningCost(t *testing.T) {
	s := newSession(t, acp.Options{})
	costs := func(total float64, currency, want string) {
		t.Helper()
		got := "unknown"
		if end := s.run(fmt.Sprintf(`usage {"used":10,"cost":{"amount":%g,"currency":%q}}`, total, currency), "say ok").last(); end.Cost != nil {
			got = fmt.Sprint(*end.Cost)
		}
		equal(t, got, want)
	}
	costs(0, "USD", "unknown")
	costs(0.1, "USD", "0.1")
	costs(0.3, "USD", "0.2")
	costs(40, "JPY", "unknown")
	s.restart()
	costs(0.7, "USD", "0.4")
	costs(0.05, "USD", "0.05")
}

func TestABudgetStopsATurnThatHasYetToReportItsTokens(t *testing.T) {
	s := newSession(t, acp.Options{})
	s.budget = &registry.Budget{MaxTokens: 1000}
	s.restart()
	s.run(`usage {"used":600}`, `usage {"used":700}`, `usage {"used":700}`, "say one request, told three times")
	contains(t, s.fails(`usage {"used":600}`, `call {"toolCallId":"a","title":"ls","status":"completed"}`, `usage {"used":700}`, "await-cancel"), "1318 tokens") // with the 18 that the first turn reported
	contains(t, s.fails("say the estimate was kept"), "1318 tokens")
}

func TestABudgetStopsWorkThatNobodyAskedFor(t *testing.T) {
	s := newSession(t, acp.Options{})
	s.budget = &registry.Budget{MaxTokens: 10}
	s.restart()
	contains(t, s.fails("mark pid", "reply", "await later", "say late", "hang"), "18 tokens")
	s.write("later", "")
	late := s.end(event.TurnFailed)
	equal(t, late.last().Err.Kind, "budget_exceeded")
	equal(t, isRunning(s.marked("pid")), false)
	equal(t, late.text(), "late")
}

func TestABudgetClosesAGateAtWhichItIsPassed(t *testing.T) {
	s := newSession(t, acp.Options{})
	s.budget = &registry.Budget{MaxCost: 1}
	s.restart()
	s.send(callMake, askMake, "await later", `usage {"cost":{"amount":2,"currency":"USD"}}`, "await-cancel")
	s.gate()
	s.write("later", "")
	equal(t, s.await(event.GateResolved).Reason, event.ReasonAbandoned)
	contains(t, s.end(event.TurnFailed).last().Err.Message, "$2.0000")
}
