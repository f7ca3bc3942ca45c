package aisdk

import "github.com/turnlog/turnlog/journal/event"

// addForeign tells what this protocol can show of another's extra.
func (t *teller) addForeign(*event.Extra) {}
