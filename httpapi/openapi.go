package httpapi

import (
	_ "embed"
	"fmt"

	jsonpatch "github.com/evanphx/json-patch/v5"
)

//go:embed openapi.json
var openAPI []byte

// describeAPI lays this package's description over the relay's, so that the title and the default security are ours.
func describeAPI(relay []byte) ([]byte, error) {
	if relay == nil {
		return openAPI, nil
	}
	merged, err := jsonpatch.MergeMergePatches(relay, openAPI) // Unlike MergePatch, it keeps nulls.
	if err != nil {
		return nil, fmt.Errorf("merging the relay's OpenAPI document: %w", err)
	}
	return merged, nil
}
