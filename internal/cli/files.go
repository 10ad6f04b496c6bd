package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// createWhole makes a file that appears complete or not at all. It never replaces one: an earlier export
// or checkpoint may be the only evidence of what the log once held.
func createWhole(path string, write func(io.Writer) error) error {
	if _, err := os.Lstat(path); err == nil {
		return usagef("%s exists, and evidence is never overwritten; name another file", path)
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".remit")
	if err != nil {
		return fmt.Errorf("creating %s: %w", path, errors.Unwrap(err))
	}
	defer os.Remove(draft.Name())
	defer draft.Close()
	if err := write(draft); err != nil {
		return err
	}
	if err := errors.Join(draft.Sync(), draft.Close()); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return os.Rename(draft.Name(), path)
}

// readSmall parses the file that a flag names, such as a key or a checkpoint.
func readSmall[T any](flag, path string, parse func(string) (T, error)) (value T, err error) {
	const most = 64 << 10
	file, err := os.Open(path)
	if err != nil {
		return value, usagef("%s: %w", flag, err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, most+1))
	if len(text) > most {
		err = errors.New("it is far too large to be that")
	} else if err == nil {
		value, err = parse(string(text))
	}
	if err != nil {
		return value, usagef("%s %s: %w", flag, path, err)
	}
	return value, nil
}
