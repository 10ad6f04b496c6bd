package policy

import (
	"math/big"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/remit/remit/internal/effort"
)

// estimator says, from a call's operands alone, the most that it can take. For operands of the wrong
// type it may say anything, since the builtin refuses them.
type estimator func(call) cost

// costs lists the builtins that Rego may call: those whose result depends on their arguments alone.
// It names each one, so that a new release of OPA adds none, and none is allowed without an estimate.
var costs = byName(map[string]estimator{
	`assign eq print trace internal.print internal.test_case rego.metadata.chain rego.metadata.rule
	is_array is_boolean is_null is_number is_object is_set is_string type_name`: free,

	`equal neq lt lte gt gte`:                          comparing,
	`internal.member_2 internal.member_3`:              searching,
	`object.get`:                                       lookingUp,
	`count contains startswith endswith strings.count`: scanning,
	`max min`: ordering,

	`plus minus mul div rem abs ceil floor round format_int to_number money.minor money.decimal money.format`: calculatingInDecimal,
	`bits.and bits.or bits.xor bits.negate bits.rsh and or units.parse units.parse_bytes`:                     calculating,
	`sum`:                              summing,
	`product`:                          multiplying,
	`numbers.range numbers.range_step`: ranging,

	`array.slice`: cutting,
	`array.concat array.reverse sort object.keys object.remove`: rearranging,
	`array.flatten union intersection`:                          merging,
	`object.filter`:                                             filtering,
	`object.union object.union_n object.subset graph.reachable strings.any_prefix_match strings.any_suffix_match`: copying,
	`json.filter json.remove`:   selecting,
	`json.patch`:                patching,
	`walk`:                      walking,
	`net.cidr_contains_matches`: pairing,

	`lower upper glob.quote_meta json.pointer_escape crypto.md5 crypto.sha1 crypto.sha256
	base64.decode base64.encode base64.is_valid base64url.decode base64url.encode base64url.encode_no_pad
	hex.decode hex.encode urlquery.decode urlquery.encode`: rewriting(4),
	`xml.escape`:              rewriting(16),
	`strings.reverse indexof`: rewriting(8),
	`uuid.parse semver.compare semver.is_valid net.cidr_contains net.cidr_intersects net.cidr_is_valid uri.is_valid
	time.parse_duration_ns time.parse_ns time.parse_rfc3339_ns`: parsing,
	`time.add_date time.clock time.date time.diff time.format time.weekday`: inZone,
	`uri.parse`: slicing(parsing),
	`substring`: slicing(rewriting(5)),
	`trim trim_left trim_prefix trim_right trim_space trim_suffix`: slicing(rewriting(1)),
	`split strings.split_n`:  slicing(splitting),
	`indexof_n`:              indexing,
	`urlquery.decode_object`: slicing(decodingQuery),
	`urlquery.encode_object`: encodingQuery,

	`concat`:                                 joiningTexts,
	`replace`:                                replacing,
	`strings.replace_n`:                      replacingMany,
	`sprintf`:                                formatting,
	`internal.template_string`:               interpolating,
	`json.marshal json.marshal_with_options`: marshalling,
	`json.unmarshal json.is_valid`:           unmarshalling,

	`regex.is_valid regex.match`:                                matching,
	`regex.template_match`:                                      matchingTemplate,
	`regex.split regex.find_n regex.find_all_string_submatch_n`: slicing(finding),
	`regex.replace`:                                             replacingMatches,
	`glob.match`:                                                translatingGlob,
})

func byName(groups map[string]estimator) map[string]estimator {
	table := map[string]estimator{}
	for names, estimate := range groups {
		for name := range strings.FieldsSeq(names) {
			table[name] = estimate
		}
	}
	return table
}

// call is one call of a builtin, before it is made.
type call struct {
	*evaluation
	operands []*ast.Term
}

// text is an operand that is a string, or "".
func (c call) text(i int) string {
	text, _ := c.operands[i].Value.(ast.String)
	return string(text)
}

func (c call) length(i int) int64 { return int64(len(c.text(i))) }

// size measures values, which is work too.
func (c call) size(terms ...*ast.Term) size {
	s := sizeOf(effort.MaxBytes, terms...)
	c.meter.Step(s.nodes / nodesPerStep)
	return s
}

// each visits the items of an array or a set, or the values of an object.
func (c call) each(term *ast.Term, visit func(*ast.Term)) {
	c.meter.Step(lengthOf(term.Value) / nodesPerStep)
	switch v := term.Value.(type) {
	case *ast.Array:
		v.Foreach(visit)
	case ast.Set:
		v.Foreach(visit)
	case ast.Object:
		v.Foreach(func(_, field *ast.Term) { visit(field) })
	}
}

// tooMuch is more than any evaluation may hold, and small enough to add up and to multiply once.
const tooMuch = 1 << 30

// times multiplies without overflow.
func times(a, b int64) int64 { return min(min(a, tooMuch)*min(b, tooMuch), tooMuch) }

func free(call) cost { return cost{} }

// slicing is for a builtin whose strings point into an operand.
func slicing(estimate estimator) estimator {
	return func(c call) cost {
		total := estimate(c)
		total.finish = ownStrings
		return total
	}
}

// reading is the steps of going once through a value. Past what sizeOf can measure, there is no telling.
func reading(s size) int64 {
	if s.bytes > effort.MaxBytes {
		return tooMuch
	}
	return s.text / (16 * bytesPerStep)
}

func comparing(c call) cost {
	a := c.operands[0]
	b := c.operands[1]
	if lengthOf(a.Value) == 0 || lengthOf(b.Value) == 0 {
		return cost{steps: min(textOf(a.Value), textOf(b.Value)) / (16 * bytesPerStep)}
	}
	if lengthOf(b.Value) < lengthOf(a.Value) {
		a = b
	}
	return cost{steps: reading(c.size(a))}
}

// searching is for `in`, which goes through all of a collection but a set.
func searching(c call) cost {
	collection := c.operands[len(c.operands)-1].Value
	if _, isSet := collection.(ast.Set); isSet || len(c.operands) == 3 {
		return cost{steps: reading(c.size(c.operands[:len(c.operands)-1]...))}
	}
	return cost{steps: reading(c.size(c.operands[0])) + lengthOf(collection)/(4*nodesPerStep)}
}

func lookingUp(c call) cost { return cost{steps: reading(c.size(c.operands[1]))} }

func scanning(c call) cost { return cost{steps: c.length(0) / (8 * bytesPerStep)} }

func ordering(c call) cost { return cost{steps: lengthOf(c.operands[0].Value) / nodesPerStep} }

// arithmetic on long numbers takes time by the square of their digits.
func arithmetic(digits int64) cost {
	return cost{bytes: 2*bytesPerScalar + 8*digits, steps: times(digits/64, digits/64)}
}

// calculating is also for the operators that take sets, and for reading numbers from text.
func calculating(c call) cost {
	var digits, members int64
	for i, operand := range c.operands {
		digits += max(textOf(operand.Value), digitsOf(c.text(i)))
		members += lengthOf(operand.Value)
	}
	total := arithmetic(digits)
	if members > 0 {
		total.bytes += bytesPerTable + members*bytesPerEntry
		total.steps += members / 4
	}
	return total
}

// calculatingInDecimal knows that a long number is refused before any work is done on it.
func calculatingInDecimal(c call) cost {
	total := calculating(c)
	if c.arithmetic == Binary || lengthOf(c.operands[0].Value) > 0 {
		return total
	}
	longest := arithmetic(4 * maxDigits)
	return cost{bytes: min(total.bytes, longest.bytes), steps: min(total.steps, longest.steps) + c.length(0)/64}
}

func multiplying(c call) cost {
	s := c.size(c.operands[0])
	return cost{bytes: 2*bytesPerScalar + 8*s.text, steps: s.nodes/4 + arithmetic(s.text).steps}
}

// summing differs from a product in that its result is about as long as its longest operand.
func summing(c call) cost {
	var longest int64
	c.each(c.operands[0], func(item *ast.Term) { longest = max(longest, textOf(item.Value)) })
	total := arithmetic(2*longest + 20)
	total.steps = times(lengthOf(c.operands[0].Value), 1+4*total.steps) / 4
	return total
}

func ranging(c call) cost {
	digits := c.size(c.operands...).text
	if digits > bytesPerStep {
		return cost{bytes: tooMuch}
	}
	bounds := []*big.Rat{new(big.Rat), new(big.Rat), big.NewRat(1, 1)}
	for i, operand := range c.operands {
		number, _ := operand.Value.(ast.Number)
		if _, ok := bounds[i].SetString(string(number)); !ok {
			return cost{}
		}
	}
	if bounds[2].Sign() <= 0 {
		return cost{}
	}
	span := bounds[0].Sub(bounds[1], bounds[0])
	count, _ := span.Quo(span.Abs(span), bounds[2]).Float64()
	return cost{bytes: bytesPerArray + times(int64(min(count+1, tooMuch)), bytesPerScalar+2*bytesPerItem+digits)}
}

// rearranging makes a new collection of the same parts.
func rearranging(c call) cost {
	var total cost
	for _, operand := range c.operands {
		total.bytes += 2 * shell(operand.Value)
		total.steps += lengthOf(operand.Value) / nodesPerStep
	}
	return total
}

func cutting(c call) cost {
	from, _ := c.operands[1].Value.(ast.Number)
	to, _ := c.operands[2].Value.(ast.Number)
	first, _ := from.Int64()
	last, _ := to.Int64()
	items := max(min(last, lengthOf(c.operands[0].Value))-max(first, 0), 0)
	return cost{bytes: bytesPerArray + items*bytesPerItem, finish: ownItems}
}

// merging makes one collection of the parts of several.
func merging(c call) cost {
	var parts int64
	c.each(c.operands[0], func(inner *ast.Term) { parts += 1 + lengthOf(inner.Value) })
	return cost{bytes: bytesPerTable + times(parts, bytesPerEntry), steps: parts / nodesPerStep}
}

func copying(c call) cost {
	s := c.size(c.operands...)
	return cost{bytes: 2 * s.bytes, steps: s.nodes / 8}
}

// filtering gives at most the fields that it was asked for.
func filtering(c call) cost { return cost{bytes: bytesPerTable + 4*c.size(c.operands[1]).bytes} }

// selecting builds an object for each step of each path.
func selecting(c call) cost {
	total := copying(c)
	total.bytes += times(c.size(c.operands[1]).text, bytesPerTable)
	return total
}

// patching can double the document with each operation that copies.
func patching(c call) cost {
	total := selecting(c)
	c.each(c.operands[1], func(operation *ast.Term) {
		if name := operation.Get(ast.InternedTerm("op")); name != nil && name.Equal(ast.InternedTerm("copy")) {
			total.bytes = times(total.bytes, 2)
		}
	})
	return total
}

// walking holds a path for each level that it is inside.
func walking(c call) cost {
	s := c.size(c.operands[0])
	return cost{bytes: times(s.depth, 2*bytesPerArray+s.depth*bytesPerItem), steps: reading(s)}
}

// pairing can give every pair of its operands' parts.
func pairing(c call) cost {
	pairs := times(max(lengthOf(c.operands[0].Value), 1), max(lengthOf(c.operands[1].Value), 1))
	return cost{bytes: bytesPerTable + times(pairs, bytesPerArray+2*bytesPerItem+bytesPerEntry) + parsing(c).bytes, steps: pairs}
}
