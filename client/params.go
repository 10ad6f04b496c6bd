package client

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/remit/remit/internal/canonical"
)

// ErrParams marks params that cannot be sent as they were given.
var ErrParams = errors.New("bad params")

// Params converts a value that encoding/json writes as an object, or such JSON itself as a
// json.RawMessage or []byte. It refuses what would otherwise change on the way: a key that appears
// twice, and a number that would arrive as another.
func Params(value any) (*structpb.Struct, error) {
	var text []byte
	switch v := value.(type) {
	case nil:
		return &structpb.Struct{}, nil
	case *structpb.Struct:
		return v, nil
	case json.RawMessage:
		text = v
	case []byte:
		text = v
	default:
		var err error
		text, err = json.Marshal(v)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrParams, err)
		}
		// Marshal writes this escape only in place of bytes that are not UTF-8.
		if bytes.Contains(bytes.ReplaceAll(text, []byte(`\\`), nil), []byte(`\ufffd`)) {
			return nil, fmt.Errorf("%w: a string is not UTF-8; encode binary data, for example in base64", ErrParams)
		}
	}
	params, err := parseParams(bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff"))))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrParams, err)
	}
	return params, nil
}

func parseParams(text []byte) (*structpb.Struct, error) {
	if err := json.Unmarshal(text, new(json.RawMessage)); err != nil {
		return nil, fmt.Errorf("not JSON: %w", err)
	}
	if text[0] != '{' {
		return nil, errors.New(`they must be a JSON object, such as {"cents": 100}`)
	}
	if altered := canonical.FirstAltered(text, survives); altered != nil {
		return nil, describe(altered)
	}
	params := &structpb.Struct{}
	return params, protojson.Unmarshal(text, params)
}

func survives(number json.Number) bool {
	sent, faithful := canonical.Double(number)
	return faithful && math.Abs(sent) < 1<<53
}

func describe(altered *canonical.Altered) error {
	field := "params." + altered.Field()
	sent, _ := canonical.Double(altered.Number)
	switch {
	case altered.Number == "":
		return fmt.Errorf("%s is given twice; keep one", field)
	case math.Abs(sent) >= 1<<53:
		return fmt.Errorf("%s is 2^53 or more, and would lose digits; send it as a string", field)
	}
	return fmt.Errorf("%s would be rounded to %s; send it as a string", field, canonical.Float(sent))
}
