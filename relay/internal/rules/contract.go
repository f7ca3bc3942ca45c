package rules

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/journal/event"
)

// Contract is the document that the two agents agree on.
type Contract struct {
	Summary    string      `json:"summary" jsonschema:"What is being built."`
	Tasks      []Task      `json:"tasks"`
	Interfaces []Interface `json:"interfaces,omitzero"`
}

// Task is a piece of work that one role owns.
type Task struct {
	ID         string   `json:"id"`
	Owner      string   `json:"owner" jsonschema:"The role that does it."`
	Title      string   `json:"title"`
	Files      []string `json:"files,omitzero" jsonschema:"Files or folders that it changes. None may belong to both roles."`
	DependsOn  []string `json:"depends_on,omitzero" jsonschema:"Ids of the tasks that come first."`
	Acceptance []string `json:"acceptance" jsonschema:"How to tell that it is done; at least one."`
}

// Interface is where the two halves meet.
type Interface struct {
	ID       string `json:"id"`
	Provider string `json:"provider" jsonschema:"The role that implements it."`
	Consumer string `json:"consumer" jsonschema:"The role that uses it."`
	Spec     string `json:"spec" jsonschema:"Exact names, shapes and errors."`
}

// Problem is one fault of a contract.
type Problem struct {
	Pointer string `json:"pointer" jsonschema:"Where it is, as a JSON pointer into the contract."`
	Message string `json:"message"`
}

const maxProblems = 50

// Hash is the SHA-256 of text, in hex.
func Hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

// CheckContract returns a contract as canonical JSON, and its problems. With
// no roles, the first two names that it uses are taken for them.
func CheckContract(sent []byte, roles []string) (canonical []byte, problems []Problem, err error) {
	var value any
	if err := json.Unmarshal(sent, &value); err != nil {
		return nil, nil, Refuse(InvalidRequest, "contract must be a JSON object.")
	}
	if canonical, err = canonicalJSON(value); err != nil {
		return nil, nil, err
	}
	if len(canonical) > MaxContractBytes {
		return nil, nil, Refuse(PayloadTooLarge, "The contract is over %d bytes.", MaxContractBytes)
	}
	c := checker{roles: slices.Clone(roles), problems: []Problem{}}
	contract := c.contract(value)
	c.checkNames(contract)
	c.checkDependencies(contract.Tasks)
	c.checkFiles(contract.Tasks)
	return canonical, c.problems, nil
}

// lineSeparators undoes the only escapes in which encoding/json differs from RFC 8785.
var lineSeparators = strings.NewReplacer(`\\`, `\\`, `\u2028`, "\u2028", `\u2029`, "\u2029")

// canonicalJSON is RFC 8785 for decoded JSON that has ASCII keys, as every valid contract does.
func canonicalJSON(value any) ([]byte, error) {
	data, err := event.Marshal(value)
	return []byte(lineSeparators.Replace(string(data))), err
}

// checker reads a contract leniently, so that one pass reports every problem.
type checker struct {
	roles    []string
	problems []Problem
}

// report keeps the first problem at each place, and none inside a place that has one.
func (c *checker) report(pointer, format string, args ...any) {
	covers := func(p Problem) bool { return strings.HasPrefix(pointer+"/", p.Pointer+"/") }
	if len(c.problems) < maxProblems && !slices.ContainsFunc(c.problems, covers) {
		c.problems = append(c.problems, Problem{pointer, fmt.Sprintf(format, args...)})
	}
}

func (c *checker) contract(value any) (contract Contract) {
	fields := c.object("", value, "summary", "tasks", "interfaces")
	contract.Summary = c.text("/summary", fields["summary"])
	contract.Tasks = list(c, "/tasks", fields["tasks"], c.task)
	contract.Interfaces = list(c, "/interfaces", fields["interfaces"], c.seam)
	if len(contract.Tasks) == 0 {
		c.report("/tasks", "must have at least one task")
	}
	return contract
}

func (c *checker) task(at string, value any) Task {
	fields := c.object(at, value, "id", "owner", "title", "files", "depends_on", "acceptance")
	task := Task{
		ID:         c.text(at+"/id", fields["id"]),
		Owner:      c.role(at+"/owner", fields["owner"]),
		Title:      c.text(at+"/title", fields["title"]),
		Files:      list(c, at+"/files", fields["files"], c.text),
		DependsOn:  list(c, at+"/depends_on", fields["depends_on"], c.text),
		Acceptance: list(c, at+"/acceptance", fields["acceptance"], c.text),
	}
	if len(task.Acceptance) == 0 {
		c.report(at+"/acceptance", "must have at least one acceptance criterion")
	}
	return task
}

func (c *checker) seam(at string, value any) Interface {
	fields := c.object(at, value, "id", "provider", "consumer", "spec")
	return Interface{
		ID:       c.text(at+"/id", fields["id"]),
		Provider: c.role(at+"/provider", fields["provider"]),
		Consumer: c.role(at+"/consumer", fields["consumer"]),
		Spec:     c.text(at+"/spec", fields["spec"]),
	}
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

func (c *checker) object(at string, value any, known ...string) map[string]any {
	fields, ok := value.(map[string]any)
	if !ok {
		c.report(at, "must be an object with the fields %s", strings.Join(known, ", "))
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if !slices.Contains(known, name) {
			c.report(at+"/"+pointerEscapes.Replace(name), "is not one of the fields %s", strings.Join(known, ", "))
		}
	}
	return fields
}

func list[T any](c *checker, at string, value any, read func(at string, value any) T) (items []T) {
	values, ok := value.([]any)
	if !ok && value != nil {
		c.report(at, "must be a list")
	}
	for i, value := range values {
		items = append(items, read(fmt.Sprintf("%s/%d", at, i), value))
	}
	return items
}

func (c *checker) text(at string, value any) string {
	text, _ := value.(string)
	if strings.TrimSpace(text) == "" {
		c.report(at, "must be a string that is not blank")
	}
	return text
}

func (c *checker) role(at string, value any) string {
	role := c.text(at, value)
	switch {
	case role == "" || slices.Contains(c.roles, role):
	case len(c.roles) < 2:
		c.roles = append(c.roles, role)
	default:
		c.report(at, "must be one of the two roles, %q or %q", c.roles[0], c.roles[1])
	}
	return role
}

func (c *checker) checkNames(contract Contract) {
	first := map[string]string{}
	claim := func(list string, i int, id string) {
		at := fmt.Sprintf("/%s/%d/id", list, i)
		if earlier, taken := first[id]; taken {
			c.report(at, "repeats the id at %s", earlier)
		} else {
			first[id] = at
		}
	}
	for i, task := range contract.Tasks {
		claim("tasks", i, task.ID)
	}
	for i, seam := range contract.Interfaces {
		claim("interfaces", i, seam.ID)
	}
}

func (c *checker) checkDependencies(tasks []Task) {
	index := map[string]int{}
	for i, task := range slices.Backward(tasks) {
		index[task.ID] = i
	}
	entered, left := make([]bool, len(tasks)), make([]bool, len(tasks))
	var visit func(i int)
	visit = func(i int) {
		if entered[i] {
			return
		}
		entered[i] = true
		for n, id := range tasks[i].DependsOn {
			at := fmt.Sprintf("/tasks/%d/depends_on/%d", i, n)
			switch next, exists := index[id]; {
			case !exists:
				c.report(at, "is not the id of a task")
			case entered[next] && !left[next]:
				c.report(at, "closes a cycle of dependencies")
			default:
				visit(next)
			}
		}
		left[i] = true
	}
	for i := range tasks {
		visit(i)
	}
}

// claim is a file or folder that a task names, and where it does.
type claim struct{ path, owner, at string }

func claimsOf(tasks []Task) (claims []claim) {
	for i, task := range tasks {
		for n, file := range task.Files {
			claims = append(claims, claim{folded(file), task.Owner, fmt.Sprintf("/tasks/%d/files/%d", i, n)})
		}
	}
	return claims
}

// folded is one spelling for all of a path's, with a slash at each end.
func folded(file string) string {
	clean := path.Clean("/" + strings.ToLower(strings.ReplaceAll(strings.TrimSpace(file), `\`, "/")))
	return strings.TrimSuffix(clean, "/") + "/"
}

// checkFiles finds a file that both roles claim, however it is spelled, or that lies in a folder of the other's.
func (c *checker) checkFiles(tasks []Task) {
	claims := claimsOf(tasks)
	// Sorted, a folder comes right before what it holds.
	slices.SortStableFunc(claims, func(a, b claim) int { return strings.Compare(a.path, b.path) })
	var outer claim
	for i, inner := range claims {
		switch {
		case i == 0 || !strings.HasPrefix(inner.path, outer.path):
			outer = inner
		case inner.owner != outer.owner:
			c.report(inner.at, "also belongs to the other role, by %s", outer.at)
		}
	}
}
