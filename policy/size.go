package policy

import (
	"strconv"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
)

// About how many bytes OPA takes for each part of a value, besides its text.
const (
	bytesPerScalar = 40
	bytesPerArray  = 96
	bytesPerItem   = 16
	// A set or an object has a hash table, with an entry for each member or field.
	bytesPerTable = 256
	bytesPerEntry = 48
)

// size describes a value as if it were written out: a part that occurs twice counts twice.
type size struct {
	// bytes is the memory of a full copy, and text that of its strings and digits alone.
	bytes int64
	text  int64
	nodes int64
	depth int64
}

// sizeOf stops once it has counted more than most bytes, since sharing can make a small value endless.
func sizeOf(most int64, terms ...*ast.Term) size {
	var s size
	for _, term := range terms {
		s.add(term.Value, 1, most)
	}
	return s
}

func (s *size) add(value ast.Value, depth, most int64) (full bool) {
	text := textOf(value)
	s.bytes += shell(value) + text
	s.text += text
	s.nodes++
	s.depth = max(s.depth, depth)
	if s.bytes > most {
		return true
	}
	part := func(term *ast.Term) bool { return s.add(term.Value, depth+1, most) }
	switch v := value.(type) {
	case *ast.Array:
		return v.Until(part)
	case ast.Set:
		return v.Until(part)
	case ast.Object:
		return v.Until(func(key, field *ast.Term) bool { return part(key) || part(field) })
	}
	return false
}

// shell is the memory of a value without that of its parts or its text.
func shell(value ast.Value) int64 {
	switch value.(type) {
	case *ast.Array:
		return bytesPerArray + bytesPerItem*lengthOf(value)
	case ast.Set, ast.Object:
		return bytesPerTable + bytesPerEntry*lengthOf(value)
	}
	return bytesPerScalar
}

// lengthOf is how many parts a collection has, or zero.
func lengthOf(value ast.Value) int64 {
	if collection, ok := value.(interface{ Len() int }); ok {
		return int64(collection.Len())
	}
	return 0
}

func textOf(value ast.Value) int64 {
	switch v := value.(type) {
	case ast.String:
		return int64(len(v))
	case ast.Number:
		return digitsOf(string(v))
	}
	return 0
}

// digitsOf is the length of a number with its exponent written out, as arithmetic does.
func digitsOf(number string) int64 {
	digits := int64(len(number))
	if at := strings.IndexAny(number, "eEpP"); at >= 0 {
		exponent := strings.TrimLeft(number[at+1:], "+-")
		exponent = exponent[:len(exponent)-len(strings.TrimLeft(exponent, "0123456789"))]
		zeros, _ := strconv.ParseInt(exponent, 10, 32) // the largest, if it is out of range
		digits += zeros
	}
	return digits
}
