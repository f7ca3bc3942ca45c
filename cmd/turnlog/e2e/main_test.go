//go:build e2e

// Package e2e tests the built binary, with real agents, a real browser and a real proxy.
package e2e

import (
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }
