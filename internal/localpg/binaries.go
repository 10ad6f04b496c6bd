package localpg

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"syscall"

	embeddedpostgres "github.com/fergusstrange/embedded-postgres/v2"
)

const (
	oldestMajor = 14
	pinnedMajor = "17"
	pinnedBuild = embeddedpostgres.V17
	// Root's own cache is closed to the account that the server runs as.
	rootCache = "/var/cache/remit-postgres"
)

var usualPlaces = []string{
	"/usr/lib/postgresql/*/bin",
	"/usr/pgsql-*/bin",
	"/opt/homebrew/opt/postgresql*/bin",
	"/usr/local/opt/postgresql*/bin",
	"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
	"/Applications/Postgres.app/Contents/Versions/*/bin",
}

var majorPattern = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// findBinaries returns a folder of Postgres programs that account can run. A major version other
// than "" is that of existing data.
func findBinaries(ctx context.Context, major string, account *syscall.Credential) (string, error) {
	var provider embeddedpostgres.DownloadProvider
	if account != nil {
		provider.CacheDir = rootCache
	}
	return chooseBinaries(ctx, installations(), provider, major, account)
}

func installations() []string {
	dirs := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return !filepath.IsAbs(dir) })
	for _, pattern := range usualPlaces {
		matches, _ := filepath.Glob(pattern) // the patterns are well formed
		slices.Reverse(matches)              // newest first
		dirs = append(dirs, matches...)
	}
	return dirs
}

func chooseBinaries(ctx context.Context, dirs []string, provider embeddedpostgres.DownloadProvider, major string, account *syscall.Credential) (string, error) {
	for _, dir := range dirs {
		// A client-only installation has initdb but no server.
		server, err := filepath.EvalSymlinks(filepath.Join(dir, "postgres"))
		if err == nil && fits(server, major, account) {
			return filepath.Dir(server), nil
		}
	}
	if major != "" && major != pinnedMajor {
		return "", fmt.Errorf("the data was written by Postgres %s, which is not installed; install it with `%s`, or use a new data folder", major, installCommand(major))
	}
	dir, err := download(ctx, provider, account)
	if err != nil {
		return "", fmt.Errorf("found no Postgres %d or later, and could not download one (%w); install it with `%s`", oldestMajor, err, installCommand(major))
	}
	return dir, nil
}

func fits(server, major string, account *syscall.Credential) bool {
	banner, _ := command(server, account, "--version").Output() // one that cannot run prints none
	match := majorPattern.FindStringSubmatch(string(banner))
	if match == nil {
		return false
	}
	number, _ := strconv.Atoi(match[1])
	return number >= oldestMajor && (major == "" || major == match[1])
}

func installCommand(major string) string {
	switch {
	case runtime.GOOS == "darwin" && major == "":
		return "brew install postgresql@" + pinnedMajor
	case runtime.GOOS == "darwin":
		return "brew install postgresql@" + major
	case major == "":
		return "sudo apt-get install postgresql"
	}
	return "sudo apt-get install postgresql-" + major
}

// download fetches the pinned build, whose digest the provider checks, unless it is cached.
func download(ctx context.Context, provider embeddedpostgres.DownloadProvider, account *syscall.Credential) (string, error) {
	build, err := provider.Acquire(ctx, embeddedpostgres.BinaryRequest{Version: pinnedBuild, GOOS: runtime.GOOS, GOARCH: runtime.GOARCH})
	if err != nil {
		return "", err
	}
	defer func() { _ = build.Release() }() // the lease only guards against pruning, which we never do
	if account != nil {
		err = openToAll(provider.CacheDir)
	}
	return filepath.Join(build.Dir, "bin"), err
}

// openToAll lets everyone read and run what its owner can, apart from the provider's lock files.
func openToAll(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() == fs.ModeSymlink || filepath.Ext(path) == ".lock" {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		own := info.Mode().Perm() & 0o500
		return os.Chmod(path, info.Mode().Perm()|own>>3|own>>6)
	})
}
