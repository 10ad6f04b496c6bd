package draw

import (
	"cmp"
	"errors"
	"slices"
	"unicode/utf8"
)

// Sizes are in pixels. Text is measured by a generous guess, because the viewer picks the font.
const (
	titleSize, noteSize = 13.0, 10.5
	glyphWidth          = 0.62
	lineHeight          = 14.0
	spotGap, rowGap     = 20.0, 28.0

	maxSpots = 20000
	sweeps   = 12
)

var errTooLarge = errors.New("this topology is too large to draw as SVG; use --format dot")

// spot is a box, or a point that an arrow passes, which may hold its label. x and y are its centre.
type spot struct {
	x, y, width, height float64
	row                 int
	above, below        []*spot
}

// layout places a panel in rows. Boxes take the even rows, so that labels have the odd ones to themselves.
type layout struct {
	rows  [][]*spot
	boxes []*spot
	// paths run downwards, whichever way the arrow points.
	paths         [][]*spot
	labels        []*spot
	width, height float64
}

func textWidth(text string, size float64) float64 {
	// A character that takes three bytes or more is most often twice as wide.
	runes := utf8.RuneCountInString(text)
	return float64(runes+(len(text)-runes)/2) * size * glyphWidth
}

func widest(lines []string, size float64) (width float64) {
	for _, line := range lines {
		width = max(width, textWidth(line, size))
	}
	return width
}

func place(p *panel) (*layout, error) {
	l := &layout{}
	rows := rowsOf(p)
	for i, b := range p.boxes {
		width := max(textWidth(b.lines[0], titleSize), widest(b.lines[1:], noteSize)) + 22
		l.boxes = append(l.boxes, l.add(&spot{row: rows[i], width: width, height: 16 + lineHeight*float64(len(b.lines))}))
	}
	spots := len(l.boxes)
	for _, a := range p.arrows {
		top := l.boxes[min(a.from, a.to)]
		bottom := l.boxes[max(a.from, a.to)]
		spots += bottom.row - top.row
		if spots > maxSpots {
			return nil, errTooLarge
		}
		l.route(top, bottom, a.lines)
	}
	l.untangle()
	l.spread()
	l.measure()
	return l, nil
}

// rowsOf relies on boxes being listed in the order in which work flows; an arrow against it is drawn upwards.
func rowsOf(p *panel) []int {
	arrows := slices.SortedFunc(slices.Values(p.arrows), func(a, b arrow) int { return max(a.from, a.to) - max(b.from, b.to) })
	rows := make([]int, len(p.boxes))
	for _, a := range arrows {
		top := min(a.from, a.to)
		bottom := max(a.from, a.to)
		rows[bottom] = max(rows[bottom], rows[top]+2)
	}
	return rows
}

func (l *layout) add(s *spot) *spot {
	for len(l.rows) <= s.row {
		l.rows = append(l.rows, nil)
	}
	s.x = float64(len(l.rows[s.row]))
	l.rows[s.row] = append(l.rows[s.row], s)
	return s
}

func (l *layout) route(top, bottom *spot, label []string) {
	path := []*spot{top}
	for row := top.row + 1; row < bottom.row; row++ {
		path = append(path, l.add(&spot{row: row}))
	}
	middle := path[(len(path)/2-1)|1]
	if len(label) > 0 {
		middle.width = widest(label, noteSize)
		middle.height = lineHeight * float64(len(label))
	}
	path = append(path, bottom)
	for i, s := range path[1:] {
		s.above, path[i].below = append(s.above, path[i]), append(path[i].below, s)
	}
	l.paths = append(l.paths, path)
	l.labels = append(l.labels, middle)
}

func mean(spots []*spot, otherwise float64) float64 {
	if len(spots) == 0 {
		return otherwise
	}
	sum := 0.0
	for _, s := range spots {
		sum += s.x
	}
	return sum / float64(len(spots))
}

// untangle sorts each row by where its neighbours are, downwards and upwards in turn, to cut crossings.
func (l *layout) untangle() {
	for sweep := range sweeps + 1 {
		for i := range l.rows {
			row := l.rows[i]
			neighbours := func(s *spot) []*spot { return s.above }
			if sweep%2 == 1 {
				row = l.rows[len(l.rows)-1-i]
				neighbours = func(s *spot) []*spot { return s.below }
			}
			for _, s := range row {
				s.x = mean(neighbours(s), s.x)
			}
			slices.SortStableFunc(row, func(a, b *spot) int { return cmp.Compare(a.x, b.x) })
			for j, s := range row {
				s.x = float64(j) - float64(len(row)-1)/2
			}
		}
	}
}

// spread moves each spot towards its neighbours, as far as the order of its row allows.
func (l *layout) spread() {
	for range 5 * sweeps {
		for _, row := range l.rows {
			pack(row)
		}
	}
}

// pack pools spots that would overlap into blocks, and sets each block at the mean of its members' wishes.
func pack(row []*spot) {
	type block struct{ sum, count float64 }
	var blocks []block
	offsets := make([]float64, len(row))
	for i, s := range row {
		if i > 0 {
			offsets[i] = offsets[i-1] + (row[i-1].width+s.width)/2 + spotGap
		}
		b := block{mean(slices.Concat(s.above, s.below), s.x) - offsets[i], 1}
		for last := len(blocks) - 1; last >= 0 && blocks[last].sum/blocks[last].count > b.sum/b.count; last-- {
			b = block{b.sum + blocks[last].sum, b.count + blocks[last].count}
			blocks = blocks[:last]
		}
		blocks = append(blocks, b)
	}
	i := 0
	for _, b := range blocks {
		for range int(b.count) {
			row[i].x = b.sum/b.count + offsets[i]
			i++
		}
	}
}

// measure gives each row its height, and moves everything to start at zero.
func (l *layout) measure() {
	spots := slices.Concat(l.rows...)
	if len(spots) == 0 {
		return
	}
	left := spots[0].x
	for _, s := range spots {
		left = min(left, s.x-s.width/2)
	}
	for _, row := range l.rows {
		height := 0.0
		for _, s := range row {
			height = max(height, s.height)
		}
		for _, s := range row {
			s.x = s.x - left
			s.y = l.height + height/2
			if s.width == 0 {
				s.height = height
			}
			l.width = max(l.width, s.x+s.width/2)
		}
		l.height += height + rowGap
	}
	l.height -= rowGap
}
