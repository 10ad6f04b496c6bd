package policy

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Manifest is what Remit reads of an OPA bundle's .manifest. The zero Manifest asks for nothing.
type Manifest struct {
	oldSyntax bool
	// exceptions are in the order of their patterns, and the first that matches counts, as in OPA.
	exceptions []syntaxException
	// roots is nil if any path is allowed.
	roots [][]string
}

type syntaxException struct {
	files     *regexp.Regexp
	oldSyntax bool
}

// manifestFile leaves out the keys that mean nothing here, such as revision and metadata.
type manifestFile struct {
	RegoVersion      int            `json:"rego_version"`
	FileRegoVersions map[string]int `json:"file_rego_versions,omitempty"`
	Roots            []string       `json:"roots,omitempty"`
}

// ParseManifest reads the text of a .manifest.
func ParseManifest(text []byte) (Manifest, error) {
	file := manifestFile{RegoVersion: 1}
	if err := json.Unmarshal(text, &file); err != nil {
		return Manifest{}, fmt.Errorf(`it must be a JSON object such as {"rego_version": 0}: %w`, err)
	}
	for _, version := range append(slices.Collect(maps.Values(file.FileRegoVersions)), file.RegoVersion) {
		if version != 0 && version != 1 {
			return Manifest{}, fmt.Errorf("a version of Rego is 0 or 1, not %d", version)
		}
	}
	manifest := Manifest{oldSyntax: file.RegoVersion == 0}
	for _, glob := range slices.Sorted(maps.Keys(file.FileRegoVersions)) {
		files, err := compileGlob(glob)
		if err != nil {
			return Manifest{}, fmt.Errorf("file_rego_versions: %q is not a valid pattern: %w", glob, err)
		}
		manifest.exceptions = append(manifest.exceptions, syntaxException{files, file.FileRegoVersions[glob] == 0})
	}
	for _, root := range file.Roots {
		manifest.roots = append(manifest.roots, strings.FieldsFunc(root, func(r rune) bool { return r == '/' }))
	}
	return manifest, nil
}

func compileGlob(glob string) (*regexp.Regexp, error) {
	pattern, err := globAsRegexp(glob, "")
	if err != nil {
		return nil, err
	}
	return regexp.Compile(pattern)
}

func (m Manifest) asksForOldSyntax(file string) bool {
	for _, exception := range m.exceptions {
		// OPA puts a slash before the paths in a folder, and takes those in an archive as they are.
		if exception.files.MatchString("/"+file) || exception.files.MatchString(file) {
			return exception.oldSyntax
		}
	}
	return m.oldSyntax
}

// ForOPA is a .manifest under which OPA parses each source as Remit does, or nil if it needs none.
func (m Manifest) ForOPA(sources map[string][]byte) []byte {
	modules, _ := m.parse(sources)
	versions := map[string]int{}
	for file, module := range modules {
		if isOld(module) {
			versions["/"+globSpecial.ReplaceAllString(file, `\$0`)] = 0
		}
	}
	if len(versions) == 0 {
		return nil
	}
	text, _ := json.Marshal(manifestFile{RegoVersion: 1, FileRegoVersions: versions}) // it holds only text and numbers
	return text
}

var globSpecial = regexp.MustCompile(`[*?\[\]{}]`)

// PackagesOutsideRoots warns of each package for which OPA would refuse the bundle. Roots keep the
// bundles of one OPA apart, and Remit has only one, so they never leave a rule out.
func (m Manifest) PackagesOutsideRoots(sources map[string][]byte) (warnings []Problem) {
	if m.roots == nil {
		return nil
	}
	modules, _ := m.parse(sources)
	for _, module := range modules {
		if m.outsideRoots(stepsOf(module.Package.Path)) {
			warnings = append(warnings, warningAt(module.Package.Location, "package %s %s", packageName(module), NotInRoots))
		}
	}
	return warnings
}

// NotInRoots ends a warning about a package or about data.
const NotInRoots = "is outside the roots in .manifest; Remit loads it, but OPA would refuse the bundle"

// DataOutsideRoots is the first name in data, which lies at path, that the roots do not cover, or "".
func (m Manifest) DataOutsideRoots(data any, path ...string) string {
	if !m.outsideRoots(path) {
		return ""
	}
	fields, isObject := data.(map[string]any)
	leadsToRoot := slices.ContainsFunc(m.roots, func(root []string) bool { return beginsWith(root, path) })
	if !isObject || !leadsToRoot {
		return DataName(path)
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if outside := m.DataOutsideRoots(fields[name], append(path, name)...); outside != "" {
			return outside
		}
	}
	return ""
}

func (m Manifest) outsideRoots(path []string) bool {
	return m.roots != nil && !slices.ContainsFunc(m.roots, func(root []string) bool { return beginsWith(path, root) })
}

func beginsWith(path, prefix []string) bool {
	return len(prefix) <= len(path) && slices.Equal(path[:len(prefix)], prefix)
}
