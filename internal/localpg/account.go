package localpg

import (
	"errors"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// A socket's path is limited to about a hundred bytes, and TMPDIR may be long or closed to the server.
const socketPrefix = "/tmp/remit-socket-"

// serverAccount makes the server's folder and says whom to run it as, since Postgres refuses root.
func (f folder) serverAccount() (*syscall.Credential, error) {
	dir := f.path(serverDir)
	if err := os.MkdirAll(dir, 0o700); err != nil || os.Geteuid() != 0 {
		return nil, err
	}
	if owner := ownerOf(dir); owner != nil && owner.Uid != 0 {
		return owner, nil
	}
	for _, name := range []string{"postgres", "nobody"} {
		if u, err := user.Lookup(name); err == nil {
			uid, _ := strconv.ParseInt(u.Uid, 10, 64) // always decimal on Unix
			gid, _ := strconv.ParseInt(u.Gid, 10, 64)
			account := &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
			return account, give(dir, account)
		}
	}
	return nil, errors.New("it cannot run as root, and there is no user postgres or nobody; run as an ordinary user")
}

// ownerOf is nil unless dir is a real folder.
func ownerOf(dir string) *syscall.Credential {
	info, err := os.Lstat(dir)
	if err != nil || !info.IsDir() {
		return nil
	}
	stat := info.Sys().(*syscall.Stat_t)
	return &syscall.Credential{Uid: stat.Uid, Gid: stat.Gid}
}

func give(path string, account *syscall.Credential) error {
	if account == nil {
		return nil
	}
	return os.Lchown(path, int(account.Uid), int(account.Gid))
}

// socket is the cluster's socket folder, or "". After a reboot its name may have been taken by another user.
func (f folder) socket() string {
	dir, _ := os.Readlink(f.path(socketLink))
	owner := ownerOf(dir)
	server := ownerOf(f.path(serverDir))
	if !strings.HasPrefix(filepath.Clean(dir), socketPrefix) || owner == nil || server == nil || owner.Uid != server.Uid {
		return ""
	}
	return dir
}

func (f folder) makeSocket(account *syscall.Credential) (string, error) {
	if dir := f.socket(); dir != "" {
		return dir, nil
	}
	if err := f.removeSocket(); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(filepath.Split(socketPrefix))
	if err != nil {
		return "", err
	}
	return dir, errors.Join(give(dir, account), os.Symlink(dir, f.path(socketLink)))
}

func (f folder) removeSocket() error {
	return errors.Join(os.RemoveAll(f.socket()), remove(f.path(socketLink)))
}

func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
