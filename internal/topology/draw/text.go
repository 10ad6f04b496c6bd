package draw

import (
	"fmt"
	"strings"
	"unicode"
)

func mermaid(panels []*panel) string {
	var out strings.Builder
	out.WriteString("flowchart TB\n")
	links := 0
	for _, p := range panels {
		fmt.Fprintf(&out, "  subgraph %s[\"%s: %s\"]\n    direction TB\n", p.id, p.title, p.caption)
		for i, b := range p.boxes {
			style := ""
			if b.dormant {
				style = ":::dormant"
			} else if b.strong {
				style = ":::strong"
			}
			fmt.Fprintf(&out, "    %s%d[%s]%s\n", p.id[:1], i, mermaidText(b.lines), style)
		}
		for _, a := range p.arrows {
			fmt.Fprintf(&out, "    %s%d %s %s%d\n", p.id[:1], a.from, mermaidLink(a), p.id[:1], a.to)
			if a.alarm {
				fmt.Fprintf(&out, "    linkStyle %d stroke:%s\n", links, alarmInk)
			}
			links++
		}
		out.WriteString("  end\n")
	}
	out.WriteString("  classDef dormant stroke-dasharray:5 4\n  classDef strong stroke-width:3px\n")
	return out.String()
}

func mermaidLink(a arrow) string {
	link := "-->"
	switch {
	case a.dormant && a.plain:
		link = "-.-"
	case a.dormant:
		link = "-.->"
	case a.plain:
		link = "---"
	}
	if len(a.lines) == 0 {
		return link
	}
	return link + "|" + mermaidText(a.lines) + "|"
}

// mermaidText writes anything that Mermaid or HTML could act on as a character code.
func mermaidText(lines []string) string {
	var out strings.Builder
	for i, line := range lines {
		if i > 0 {
			out.WriteString("<br>")
		}
		for _, r := range printable(line) {
			if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" .,:_-()/≤", r) {
				out.WriteRune(r)
			} else {
				fmt.Fprintf(&out, "#%d;", r)
			}
		}
	}
	return `"` + out.String() + `"`
}

func dot(name string, panels []*panel) string {
	var out strings.Builder
	fmt.Fprintf(&out, "digraph %s {\n", dotText(name))
	out.WriteString("  graph [fontname=Helvetica];\n  node [shape=box, fontname=Helvetica];\n  edge [fontname=Helvetica, fontsize=10];\n")
	for _, p := range panels {
		fmt.Fprintf(&out, "  subgraph cluster_%s {\n    label=%s;\n    color=%q;\n", p.id, dotText(p.title+": "+p.caption), p.ink)
		for i, b := range p.boxes {
			style := "rounded,filled"
			if b.dormant {
				style += ",dashed"
			} else if b.strong {
				style += ",bold"
			}
			fmt.Fprintf(&out, "    %s%d [label=%s, style=%q, color=%q, fillcolor=%q];\n", p.id[:1], i, dotText(b.lines...), style, p.ink, p.fill)
		}
		for _, a := range p.arrows {
			fmt.Fprintf(&out, "    %s%d -> %s%d [label=%s%s];\n", p.id[:1], a.from, p.id[:1], a.to, dotText(a.lines...), dotStyle(a))
		}
		out.WriteString("  }\n")
	}
	out.WriteString("}\n")
	return out.String()
}

func dotStyle(a arrow) (style string) {
	if a.dormant {
		style += ", style=dashed"
	}
	if a.plain {
		style += ", dir=none"
	}
	if a.plain || a.from > a.to {
		style += ", constraint=false"
	}
	if a.alarm {
		style += fmt.Sprintf(", color=%[1]q, fontcolor=%[1]q", alarmInk)
	}
	return style
}

var dotEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")

func dotText(lines ...string) string {
	var escaped []string
	for _, line := range lines {
		escaped = append(escaped, dotEscapes.Replace(printable(line)))
	}
	return `"` + strings.Join(escaped, `\n`) + `"`
}

func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}
