package cli

import (
	"cmp"
	"context"
	"os"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"github.com/google/uuid"

	"github.com/turnlog/turnlog/httpapi/client"
)

const (
	// lookUpTime is the longest that a Tab waits for the server.
	lookUpTime = time.Second
	// offeredSessions is how many of the latest active sessions are offered.
	offeredSessions = 30
)

// lookUps ask the server for the values of a flag or an argument that has this name, or this in its tag "completes". A failure offers nothing.
var lookUps = map[string]func(ctx context.Context, c *client.Client, start string) []offer{
	"session": sessionOffers, "gate": gateOffers, "agent": agentOffers, "webhook": webhookOffers,
}

// values are those of the tags "enum" and "offers", and then the server's.
func (l *partialLine) values(ctx context.Context, of *kong.Value, start string) (offers []offer) {
	for word := range strings.SplitSeq(cmp.Or(of.Enum, of.Tag.Get("offers")), ",") {
		offers = append(offers, offer{word: word})
	}
	lookUp := lookUps[cmp.Or(of.Tag.Get("completes"), of.Name)]
	if lookUp == nil {
		return offers
	}
	c, err := Remote{URL: l.setting("url"), Token: l.setting("token")}.client(0)
	if err != nil {
		return offers
	}
	ctx, cancel := context.WithTimeout(ctx, lookUpTime)
	defer cancel()
	return append(offers, lookUp(ctx, c, start)...)
}

// setting is the value that a flag would have if the line were run.
func (l *partialLine) setting(name string) string {
	flag := l.flag("--" + name)
	if flag == nil {
		return ""
	}
	value := strings.Trim(l.given[name], `"'`) // Bash leaves the quotes on.
	for _, variable := range flag.Envs {
		value = cmp.Or(value, os.Getenv(variable))
	}
	return cmp.Or(value, flag.Default)
}

// idOffer has as much of an id as lists show, unless more is typed already.
func idOffer(id uuid.UUID, start, about string) offer {
	if len(start) > len(short(id)) {
		return offer{id.String(), about}
	}
	return offer{short(id), about}
}

func sessionOffers(ctx context.Context, c *client.Client, start string) (offers []offer) {
	for row, err := range c.AllSessions(ctx, client.SessionQuery{IDPrefix: start, Limit: offeredSessions}) {
		if err != nil {
			break
		}
		if offers = append(offers, idOffer(row.SessionID, start, row.Title)); len(offers) == offeredSessions {
			break
		}
	}
	return offers
}

func gateOffers(ctx context.Context, c *client.Client, start string) (offers []offer) {
	gates, _ := c.Gates(ctx)
	for _, open := range gates {
		offers = append(offers, idOffer(open.SessionID, start, open.Title))
	}
	return offers
}

func agentOffers(ctx context.Context, c *client.Client, _ string) (offers []offer) {
	agents, _ := c.Agents(ctx)
	for _, a := range agents {
		offers = append(offers, offer{a.Name, a.Kind})
	}
	return offers
}

func webhookOffers(ctx context.Context, c *client.Client, _ string) (offers []offer) {
	hooks, _ := c.Webhooks(ctx)
	for _, hook := range hooks {
		offers = append(offers, offer{hook.Name, hook.Format})
	}
	return offers
}
