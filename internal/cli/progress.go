package cli

import (
	"io"
	"time"

	"github.com/schollz/progressbar/v3"
)

// newBar returns a progress bar that shows only on a terminal, and leaves nothing behind.
func newBar(stderr io.Writer, doing string, total int64, options ...progressbar.Option) *progressbar.ProgressBar {
	if !isTerminal(stderr) {
		stderr = io.Discard
	}
	return progressbar.NewOptions64(total, append(options, progressbar.OptionSetWriter(stderr), progressbar.OptionSetDescription(doing),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())...)
}

// advancing moves a bar by what is written to it. A bar that cannot be drawn is no reason to stop.
type advancing struct{ bar *progressbar.ProgressBar }

func (a advancing) Write(p []byte) (int, error) {
	_ = a.bar.Add(len(p))
	return len(p), nil
}
