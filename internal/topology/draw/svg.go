package draw

import (
	"cmp"
	"fmt"
	"html"
	"slices"
	"strings"
)

const (
	margin, padding = 16.0, 24.0
	headerHeight    = 66.0
	minPanelWidth   = 220.0
	dashes          = ` stroke-dasharray="6 4"`
)

type canvas struct{ strings.Builder }

func (c *canvas) printf(format string, args ...any) { fmt.Fprintf(c, format+"\n", args...) }

func (c *canvas) text(x, y, size float64, attributes, text string) {
	c.printf(`<text x="%.1f" y="%.1f" font-size="%g" %s>%s</text>`, x, y, size, attributes, html.EscapeString(printable(text)))
}

func svg(name string, panels []*panel) (string, error) {
	var layouts []*layout
	width := margin
	height := 0.0
	for _, p := range panels {
		l, err := place(p)
		if err != nil {
			return "", err
		}
		layouts = append(layouts, l)
		width += max(l.width, minPanelWidth) + 2*padding + margin
		height = max(height, l.height+headerHeight+padding)
	}
	var c canvas
	c.printf(`<svg xmlns="http://www.w3.org/2000/svg" width="%.0f" height="%.0f" viewBox="0 0 %.0[1]f %.0[2]f" font-family="Helvetica, Arial, sans-serif">`,
		width, height+2*margin)
	c.printf(`<title>%s</title>`, html.EscapeString(printable(name)))
	c.printf(`<rect width="100%%" height="100%%" fill="#fff"/>`)
	x := margin
	for i, p := range panels {
		inner := max(layouts[i].width, minPanelWidth)
		c.printf(`<g id="%s" transform="translate(%.1f %g)">`, p.id, x, margin)
		if len(panels) > 1 {
			c.printf(`<rect width="%.1f" height="%.1f" rx="10" fill="none" stroke="#d0d5dc"/>`, inner+2*padding, height)
		}
		c.text(padding, 28, 16, fmt.Sprintf(`font-weight="bold" fill=%q`, p.ink), p.title)
		c.text(padding, 46, 12, `fill="#5a6270"`, p.caption)
		c.printf(`<g transform="translate(%.1f %g)" text-anchor="middle">`, padding+(inner-layouts[i].width)/2, headerHeight)
		c.panel(p, layouts[i])
		c.printf("</g>\n</g>")
		x += inner + 2*padding + margin
	}
	c.printf("</svg>")
	return c.String(), nil
}

func (c *canvas) panel(p *panel, l *layout) {
	for i, a := range p.arrows {
		c.arrow(a, l.paths[i], p.ink)
	}
	for i, a := range p.arrows {
		if len(a.lines) > 0 {
			c.label(a, l.labels[i])
		}
	}
	for i, b := range p.boxes {
		c.box(p, b, l.boxes[i])
	}
}

// port is where an arrow meets a box: arrows share the side out, in the order in which they leave.
func port(box, towards *spot, side []*spot) float64 {
	side = slices.SortedStableFunc(slices.Values(side), func(a, b *spot) int { return cmp.Compare(a.x, b.x) })
	step := min(box.width/float64(len(side)+1), 24)
	return box.x + step*(float64(slices.Index(side, towards))-float64(len(side)-1)/2)
}

func (c *canvas) arrow(a arrow, path []*spot, ink string) {
	const head = 7.0
	top := path[0]
	bottom := path[len(path)-1]
	x := port(top, path[1], top.below)
	y := top.y + top.height/2
	endX := port(bottom, path[len(path)-2], bottom.above)
	endY := bottom.y - bottom.height/2
	tipX := endX
	tipY := endY
	back := -head
	if a.from > a.to {
		tipX = x
		tipY = y
		back = head
		y += head
	} else if !a.plain {
		endY -= head
	}
	points := []point{{x: x, y: y}}
	for _, s := range path[1 : len(path)-1] {
		if s.row%2 == 1 {
			points = append(points, point{x: s.x, y: s.y})
		} else {
			// Straight down past a row of boxes.
			points = append(points, point{x: s.x, y: s.y - s.height/2}, point{x: s.x, y: s.y + s.height/2})
		}
	}
	d := curve(append(points, point{x: endX, y: endY}))
	style := ""
	if a.dormant {
		style = dashes
	}
	if a.alarm {
		ink = alarmInk
	}
	c.printf(`<path d="%s" fill="none" stroke="%s" stroke-width="1.3"%s/>`, d, ink, style)
	if !a.plain {
		c.printf(`<path d="M%.1f %.1fl-3.5 %gh7z" fill="%s"/>`, tipX, tipY, back, ink)
	}
}

func (c *canvas) label(a arrow, s *spot) {
	height := lineHeight * float64(len(a.lines))
	ink := "#3c4450"
	if a.alarm {
		ink = alarmInk
	}
	c.printf(`<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" rx="3" fill="#fff"/>`, s.x-s.width/2, s.y-height/2, s.width, height)
	for i, line := range a.lines {
		c.text(s.x, s.y-height/2+lineHeight*float64(i)+10.5, noteSize, fmt.Sprintf("fill=%q", ink), line)
	}
}

func (c *canvas) box(p *panel, b box, s *spot) {
	fill := p.fill
	style := ` stroke-width="1.2"`
	if b.dormant {
		fill = "#fff"
		style += dashes
	} else if b.strong {
		style = ` stroke-width="2.6"`
	}
	top := s.y - s.height/2
	c.printf(`<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" rx="6" fill="%s" stroke="%s"%s/>`, s.x-s.width/2, top, s.width, s.height, fill, p.ink, style)
	c.text(s.x, top+19.5, titleSize, `fill="#14181f"`, b.lines[0])
	for i, line := range b.lines[1:] {
		c.text(s.x, top+19.5+lineHeight*float64(i+1), noteSize, `fill="#5a6270"`, line)
	}
}

type point struct{ x, y, slope float64 }

// curve runs downwards through the points, and never swings out past one.
func curve(points []point) string {
	slope := func(a, b point) float64 { return (b.x - a.x) / (b.y - a.y) }
	for i := 1; i < len(points)-1; i++ {
		if before, after := slope(points[i-1], points[i]), slope(points[i], points[i+1]); before*after > 0 {
			points[i].slope = 2 * before * after / (before + after)
		}
	}
	d := fmt.Sprintf("M%.1f %.1f", points[0].x, points[0].y)
	for i, to := range points[1:] {
		from := points[i]
		reach := (to.y - from.y) / 2
		d += fmt.Sprintf("C%.1f %.1f %.1f %.1f %.1f %.1f", from.x+from.slope*reach, from.y+reach, to.x-to.slope*reach, to.y-reach, to.x, to.y)
	}
	return d
}
