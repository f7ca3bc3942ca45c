//go:build e2e

package browser

// Selectors of what the user said, and of what the agent has finished saying.
const (
	Said    = ".said .bubble"
	Answers = ".events .step > .prose"
)

// SessionAddress is a session's page in the console of the server at base.
func SessionAddress(base, session string) string { return base + "/#/sessions/" + session }

// Compose sends a message from the console's composer.
func (b *Tab) Compose(text string) {
	b.T.Helper()
	b.Write("#message", text)
	b.Enter()
}

// SignIn fills in the console's sign-in page.
func (b *Tab) SignIn(token string) {
	b.T.Helper()
	b.Write("#token", token)
	b.Enter()
}
