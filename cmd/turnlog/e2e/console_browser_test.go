//go:build e2e

package e2e

import "github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/browser"

// compose sends a message from the console's composer.
func compose(tab *browser.Tab, text string) {
	tab.T.Helper()
	tab.Write("#message", text)
	tab.Enter()
}

func signIn(tab *browser.Tab, token string) {
	tab.T.Helper()
	tab.Write("#token", token)
	tab.Enter()
}
