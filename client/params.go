package client

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/structpb"
)

// ErrParams marks params that cannot be sent as they were given.
var ErrParams = errors.New("bad params")

// Params converts a value that encoding/json writes as an object, or such JSON itself as a
// json.RawMessage or []byte. It refuses what would otherwise change on the way: a key that appears
// twice, and a number that would arrive as another whole number.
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
	// This also bounds the depth of the walk below.
	if err := json.Unmarshal(text, new(json.RawMessage)); err != nil {
		return nil, fmt.Errorf("not JSON: %w", err)
	}
	if text[0] != '{' {
		return nil, errors.New(`they must be a JSON object, such as {"cents": 100}`)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := checkValue(decoder, "params"); err != nil {
		return nil, err
	}
	params := &structpb.Struct{}
	return params, protojson.Unmarshal(text, params)
}

func checkValue(decoder *json.Decoder, path string) error {
	token, err := decoder.Token()
	if number, ok := token.(json.Number); ok {
		return checkNumber(number, path)
	}
	open, nested := token.(json.Delim)
	if !nested {
		return err
	}
	seen := map[json.Token]bool{}
	for i := 0; decoder.More(); i++ {
		child := fmt.Sprintf("%.200s[%d]", path, i)
		if open == '{' {
			key, err := decoder.Token()
			if err != nil {
				return err
			}
			child = fmt.Sprintf("%.200s.%s", path, key)
			if seen[key] {
				return fmt.Errorf("%s is given twice; keep one", child)
			}
			seen[key] = true
		}
		if err := checkValue(decoder, child); err != nil {
			return err
		}
	}
	_, err = decoder.Token()
	return err
}

func checkNumber(number json.Number, path string) error {
	sent, err := number.Float64()
	if err != nil || math.Abs(sent) >= 1<<53 {
		return fmt.Errorf("%s is 2^53 or more, and would lose digits; send it as a string", path)
	}
	if sent == math.Trunc(sent) && digits(number.String()) != digits(strconv.FormatFloat(sent, 'f', 0, 64)) {
		return fmt.Errorf("%s would be rounded to %.0f; send it as a string", path, sent)
	}
	return nil
}

// digits is the significant digits of a JSON number: 12 for both 1200 and -0.12e4.
func digits(number string) string {
	mantissa, _, _ := strings.Cut(strings.ToLower(number), "e")
	return strings.Trim(strings.Replace(mantissa, ".", "", 1), "-0")
}
