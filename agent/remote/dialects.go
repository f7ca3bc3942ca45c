package remote

import (
	"github.com/turnlog/turnlog/agent/remote/internal/aguiremote"
	"github.com/turnlog/turnlog/agent/remote/internal/aisdkremote"
	"github.com/turnlog/turnlog/agent/remote/internal/dialect"
)

var dialects = map[Protocol]dialect.Dialect{
	AISDK: aisdkremote.Dialect{},
	AGUI:  aguiremote.Dialect{},
}
