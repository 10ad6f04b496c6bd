package connector

import "sync"

// Latest holds a connector's connections, and replaces them when the settings that they were
// opened with change, as when a credential is rotated. The zero value is ready.
type Latest[Settings comparable, Conns any] struct {
	mu       sync.Mutex
	settings Settings
	conns    Conns
	retire   func() // nil while nothing is open
	closed   bool
}

// Get returns the connections for settings. Neither open nor the retire that it returns may block,
// and retire must let calls in flight finish.
func (l *Latest[Settings, Conns]) Get(settings Settings, open func(Settings) (conns Conns, retire func(), err error)) (Conns, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return *new(Conns), ErrClosed
	}
	if l.retire != nil && l.settings == settings {
		return l.conns, nil
	}
	conns, retire, err := open(settings)
	if err != nil {
		return conns, err
	}
	if l.retire != nil {
		l.retire()
	}
	l.settings = settings
	l.conns = conns
	l.retire = retire
	return conns, nil
}

// Close retires the connections for good.
func (l *Latest[Settings, Conns]) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.retire != nil {
		l.retire()
	}
	l.retire = nil
	l.closed = true
}
