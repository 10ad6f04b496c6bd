package schemaform

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// AddRow is the name of the button that asks for one more row. Its value is the name of the list.
const AddRow = "add-row"

// maxControls bounds one form, whatever is posted to it.
const maxControls = 5000

// Control is a field with what was typed in it.
type Control struct {
	*Field
	// Name is the control's name in the form. It also serves as an id.
	Name, Label, Text, Problem string
	// Inner holds the members of an object, or the rows of a list.
	Inner []*Control
	// IsRow asks for an empty input by the name of [Control.Marker]. A browser sends nothing for a row of
	// unticked choices, and the row would be lost.
	IsRow bool
	// CanGrow says that a list has room for another row, and Added that this row has just been asked for.
	CanGrow, Added bool
	// Skippable says that it is in something that may stay empty, so a choice must be able to go back to none.
	Skippable bool
}

// Marker is the name of the input that keeps a row in its list.
func (c *Control) Marker() string { return c.Name + ".!" }

// Wrong lists the controls that have a problem, in the order of the form.
func (c *Control) Wrong() []*Control {
	var wrong []*Control
	if c.Problem != "" {
		wrong = append(wrong, c)
	}
	for _, inner := range c.Inner {
		wrong = append(wrong, inner.Wrong()...)
	}
	return wrong
}

// Empty reports whether nothing was typed in it or below it.
func (c *Control) Empty() bool {
	return c.Text == "" && !slices.ContainsFunc(c.Inner, func(inner *Control) bool { return !inner.Empty() })
}

// Join gives the name of a member. No key can pass for two, and a name has nothing that an id may not.
func Join(name, key string) string {
	return name + "." + strings.ReplaceAll(url.QueryEscape(key), ".", "%2E")
}

// Show lays what was typed over the field, and finds no fault with it.
func (f *Field) Show(name string, typed url.Values) *Control {
	return newLayout(typed).control(f, name, f.Title)
}

// Read gives the field's value. That is nil if a control is wrong, or if the field is optional and empty.
func (f *Field) Read(name string, typed url.Values) (*Control, json.RawMessage) {
	l := newLayout(typed)
	c := l.control(f, name, f.Title)
	value := c.read()
	// Text that has no control must not be dropped in silence.
	for _, key := range slices.Sorted(maps.Keys(typed)) {
		inside := key == name || strings.HasPrefix(key, name+".")
		if inside && (len(typed[key]) > 1 || typed.Get(key) != "" && !l.used[key]) {
			c.Problem = fmt.Sprintf("The form has no place for %.100q, or has it twice.", key)
		}
	}
	if len(c.Wrong()) > 0 {
		return c, nil
	}
	return c, value
}

type layout struct {
	typed url.Values
	// present holds each posted name and all that lead to it, and used the names that a control has taken.
	present, used map[string]bool
	room          int
}

func newLayout(typed url.Values) *layout {
	// A name has a part for each level, and a few that the caller puts in front.
	const maxParts = 4 * maxDepth
	l := &layout{typed: typed, present: map[string]bool{}, used: map[string]bool{}, room: maxControls}
	for key := range typed {
		parts := strings.SplitN(key, ".", maxParts)
		for i := range parts {
			l.present[strings.Join(parts[:i+1], ".")] = true
		}
	}
	return l
}

func (l *layout) control(f *Field, name, label string) *Control {
	l.room--
	c := &Control{Field: f, Name: name, Label: label}
	switch f.Kind {
	case Object:
		for _, member := range f.members {
			c.Inner = append(c.Inner, l.control(member, Join(name, member.key), member.Title))
		}
	case List:
		l.rows(c)
	default:
		l.used[name] = true
		// A browser sends each line break as two characters.
		c.Text = strings.TrimSpace(strings.ReplaceAll(l.typed.Get(name), "\r\n", "\n"))
	}
	if f.Optional || f.Kind == List {
		c.markSkippable()
	}
	return c
}

func (c *Control) markSkippable() {
	c.Skippable = true
	for _, inner := range c.Inner {
		inner.markSkippable()
	}
}

func (l *layout) rows(list *Control) {
	add := l.typed.Get(AddRow) == list.Name
	for i := 0; i < list.most && l.room > 0; i++ {
		name := Join(list.Name, strconv.Itoa(i))
		isNew := i > 0 && !l.present[name]
		if isNew && !add {
			break
		}
		row := l.control(list.item, name, fmt.Sprintf("%s %d", cmp.Or(list.item.Title, list.Label), i+1))
		row.IsRow = true
		row.Added = isNew
		list.Inner = append(list.Inner, row)
		if isNew {
			break
		}
	}
	list.CanGrow = len(list.Inner) < list.most && l.room > 0
}

// read gives nil for a control that is left out or wrong.
func (c *Control) read() json.RawMessage {
	if c.Empty() && c.nullIfEmpty && !c.IsRow {
		return json.RawMessage("null")
	}
	if c.Empty() && (c.Optional || c.IsRow) {
		return nil
	}
	var value json.RawMessage
	switch {
	case c.Kind == Object:
		value = c.readObject()
	case c.Kind == List:
		value = c.readList()
	case c.Empty() && c.Kind == Choice:
		c.Problem = "Choose one."
	case c.Empty():
		c.Problem = "Fill this in."
	default:
		value, c.Problem = c.valueOf(c.Text)
	}
	if len(c.Wrong()) > 0 {
		return nil
	}
	c.Problem = c.check(value)
	return value
}

func (c *Control) readObject() json.RawMessage {
	members := map[string]json.RawMessage{}
	for _, inner := range c.Inner {
		if value := inner.read(); value != nil {
			members[inner.key] = value
		}
	}
	value, _ := json.Marshal(members) // each is valid JSON
	return value
}

func (c *Control) readList() json.RawMessage {
	rows := []json.RawMessage{}
	for _, inner := range c.Inner {
		if value := inner.read(); value != nil {
			rows = append(rows, value)
		}
	}
	value, _ := json.Marshal(rows) // each is valid JSON
	return value
}
