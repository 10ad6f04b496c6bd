package bundle

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"strings"
)

// Read reads the YAML, Rego, data and tests in a folder. Whatever else lies there, such as a key, stays out of the bundle.
func Read(dir string) (Files, error) {
	files, _, err := ReadWithWarnings(dir)
	return files, err
}

// ReadWithWarnings also points at the files that stay out although they seem to be meant as data.
func ReadWithWarnings(dir string) (Files, Problems, error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, nil, fmt.Errorf("reading a bundle: %w", cmp.Or(err, fmt.Errorf("%s is a file; give the folder that holds it", dir)))
	}
	files, warnings, err := readParts(os.DirFS(dir))
	if err != nil {
		return nil, nil, fmt.Errorf("reading the bundle in %s: %w", dir, err)
	}
	return files, warnings, nil
}

// readParts reads each team's folder as a bundle of its own, since what a file is depends on its path there.
func readParts(folder fs.FS) (Files, Problems, error) {
	root := &reader{folder: folder, files: Files{}, skipsTeams: true}
	if err := root.read(); err != nil {
		return nil, nil, err
	}
	if len(root.teams) > 0 && !root.files.mayHaveTeams() {
		root = &reader{folder: folder, files: Files{}}
		if err := root.read(); err != nil {
			return nil, nil, err
		}
	}
	parts := map[string]Files{"": root.files}
	warnings := root.missedData()
	size := root.size
	for _, team := range root.teams {
		within, err := fs.Sub(folder, path.Clean(Folder(team)))
		if err != nil {
			return nil, nil, err
		}
		r := &reader{folder: within, files: Files{}, size: size}
		if err := r.read(); err != nil {
			return nil, nil, fmt.Errorf("%s: %w", Folder(team), err)
		}
		parts[team] = r.files
		warnings = append(warnings, r.missedData().inFolder(team)...)
		size = r.size
	}
	return Join(parts), warnings, nil
}

func (r *reader) read() error {
	if err := r.walk(".", 0); err != nil {
		return err
	}
	return r.addFolderData()
}

type reader struct {
	folder        fs.FS
	files         Files
	entries, size int
	// folderData lists each data.json outside data/.
	folderData []string
	// leftOut lists the other files, apart from litter.
	leftOut []string
	// With skipsTeams, the folders in teams/ are only listed.
	skipsTeams bool
	teams      []string
}

// walk follows links, since a policy that was silently skipped would deny nothing.
func (r *reader) walk(dir string, depth int) error {
	entries, err := fs.ReadDir(r.folder, dir)
	if err != nil {
		return err
	}
	r.entries += len(entries)
	if r.entries > maxEntries || depth > maxFolderDepth {
		return fmt.Errorf("it has more than %d entries or %d levels; keep the bundle in a folder of its own", maxEntries, maxFolderDepth)
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		if isLitter(entry.Name()) && name != manifestFile {
			continue
		}
		info, err := fs.Stat(r.folder, name)
		switch {
		case errors.Is(err, fs.ErrNotExist) && roleOf(name) == roleNone:
			continue
		case err != nil:
		case info.IsDir() && r.skipsTeams && dir+"/" == teamsFolder:
			r.teams = append(r.teams, entry.Name())
		case info.IsDir():
			err = r.walk(name, depth+1)
		case roleOf(name) == roleFolderData:
			r.folderData = append(r.folderData, name)
		case roleOf(name) != roleNone:
			err = r.add(name, info)
		case roleOf(strings.TrimSuffix(name, ".txt")) != roleNone:
			// Notepad adds this ending, and Explorer hides it.
			err = fmt.Errorf("%s ends in .txt, so it would be left out; rename it, or move it out of the folder", name)
		case info.Mode().IsRegular() && info.Size() <= MaxBytes:
			r.leftOut = append(r.leftOut, name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addFolderData takes a data.json only if the bundle could read it. Any other may belong to something else
// in the folder, and a bundle is shown to auditors.
func (r *reader) addFolderData() error {
	l := &loader{files: maps.Clone(r.files)}
	for _, file := range r.folderData {
		info, err := fs.Stat(r.folder, file)
		if err != nil {
			return err
		}
		var value any
		if info.Mode().IsRegular() && info.Size() <= MaxBytes {
			content, _ := fs.ReadFile(r.folder, file) // add reports the error
			value = (&loader{files: Files{file: content}}).jsonFile(file)
		}
		// One at the top that is not an object could have been meant to give any name.
		if tree := nested(folderOf(file), value); tree != nil && !l.mayRead(tree) {
			continue
		}
		if err := r.add(file, info); err != nil {
			return err
		}
	}
	return nil
}

// mayRead reports whether a rule, a test or an expression mentions a part of some data.
func (l *loader) mayRead(data map[string]any) bool {
	if l.dataPaths(roleRego).Reach(data) || l.dataPaths(roleTest).Reach(data) {
		return true
	}
	for file, content := range l.files {
		if roleOf(file) != roleYAML {
			continue
		}
		text, _ := asUTF8(content) // loading reports the error
		for _, mention := range dataMention.FindAllSubmatch(text, -1) {
			if _, named := data[string(mention[1])]; named || len(mention[1]) == 0 {
				return true
			}
		}
	}
	return false
}

var dataMention = regexp.MustCompile(`\bdata(?:\.(\w+)|\[)`)

func (r *reader) add(name string, info fs.FileInfo) (err error) {
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", name)
	}
	r.size += int(info.Size())
	if err := checkSize(name, int(info.Size()), len(r.files)+1, r.size); err != nil {
		return err
	}
	r.files[name], err = fs.ReadFile(r.folder, name)
	return err
}
