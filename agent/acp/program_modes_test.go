package acp_test

import (
	"os"
	"slices"
)

var programModes = []string{"default", "auto", "plan", "read-only"}

// enter takes a mode, and returns the session as a response describes it.
func (p *program) enter(mode string) object {
	p.mode.Store(mode)
	session := object{"sessionId": p.session}
	var choices []object
	for _, id := range programModes {
		choices = append(choices, object{"id": id, "value": id})
	}
	switch {
	case p.ModeOption:
		session["configOptions"] = []object{
			{"id": "fast", "type": "boolean", "currentValue": true},
			{"id": "approvals", "category": "mode", "currentValue": mode, "options": choices},
		}
	case mode != "":
		session["modes"] = object{"currentModeId": mode, "availableModes": choices}
	}
	switch p.Models {
	case "option":
		options, _ := session["configOptions"].([]object)
		session["configOptions"] = append(options, object{"id": "brain", "category": "model", "currentValue": p.model.Load(), "options": []object{
			{"group": "all", "options": []object{{"value": "small"}, {"value": "large"}}},
		}})
	case "field":
		session["models"] = object{"currentModelId": p.model.Load(), "availableModels": []object{{"modelId": "small"}, {"modelId": "large"}}}
	}
	return session
}

// setModel takes any model but "broken", and keeps it in the session's record.
func (p *program) setModel(model string, reply object) {
	if p.Models == "" || model == "broken" {
		delete(reply, "result")
		reply["error"] = object{"code": -32602, "message": "no such model"}
		return
	}
	if !p.Stuck {
		p.model.Store(model)
		_ = os.WriteFile(p.session+".model", []byte(model), 0o600)
	}
	reply["result"] = p.enter(p.Mode)
}

// announce takes a mode and says so.
func (p *program) announce(mode string) {
	session := p.enter(mode)
	switch {
	case p.Name == "gemini-cli":
		p.say("[MODE_UPDATE] " + mode)
	case p.ModeOption:
		p.update(object{"sessionUpdate": "config_option_update", "configOptions": session["configOptions"]})
	default:
		p.update(object{"sessionUpdate": "current_mode_update", "currentModeId": mode})
	}
}

func (p *program) setMode(method, mode string, reply object) {
	switch {
	case p.Mode == "" || p.ModeOption != (method == "session/set_config_option") || !slices.Contains(programModes, mode):
		delete(reply, "result")
		reply["error"] = object{"code": -32602, "message": "no such mode"}
	case p.Stuck && p.ModeOption:
		reply["result"] = p.enter(p.Mode)
	case p.Stuck:
		p.announce(p.Mode)
	default:
		reply["result"] = p.enter(mode)
	}
}
