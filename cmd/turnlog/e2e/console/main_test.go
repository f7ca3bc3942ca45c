//go:build e2e

// Package console tests the web console in Chromium, against the built binary.
package console

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/browser"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(browser.Shared{M: m}) }
