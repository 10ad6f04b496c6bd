package console

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/remit/remit/internal/bundle"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// maxFileBytes is how much of one file a page shows.
const maxFileBytes = 256 << 10

type bundleData struct {
	// Team is set if the page is about that team's folder.
	Team, Digest string
	// InForce is also true of a folder that the active bundle has unchanged.
	Active, InForce bool
	Paths           []string
	Path, Text      string
	Cut             bool
	// Folders are the teams whose files Paths leaves out.
	Folders []string
	History []*remitv1.Activation
	// RootOnly says that History has only the changes to the root's files.
	RootOnly bool
	// Diff is nil if the reader may not see the other bundle. Base is what the address named as that one.
	Diff *remitv1.DiffBundlesResponse
	Base string
}

// bundlePath is the address of a bundle, or of one team's folder in it. Any part may be empty.
func bundlePath(team, digest, base string) string {
	path := "/bundle"
	for _, pair := range [][2]string{{"team", team}, {"digest", digest}, {"base", base}} {
		if pair[1] != "" {
			path = withQuery(path, pair[0], pair[1])
		}
	}
	return path
}

// bundleOf is the address of the part of a bundle that declares a name, as far as the caller knows its team.
func (v *visit) bundleOf(name, digest string) string {
	return bundlePath(ownerAmong(v.teamNames(), name), digest, "")
}

// homeFolder is where the bundle's pages begin for someone who may read only teams' folders.
func (v *visit) homeFolder() string {
	if v.caller.GetReadsBundle() || len(v.caller.GetTeams()) == 0 {
		return ""
	}
	return v.caller.GetTeams()[0].GetName()
}

func (c *console) bundle(v *visit) (page, error) {
	query := v.URL.Query()
	data := bundleData{Team: v.team(), Base: query.Get("base")}
	if data.Team == "" && query.Get("digest") == "" {
		data.Team = v.homeFolder()
	}
	data.RootOnly = data.Team == "" && query.Has("root")
	b, err := c.authority.GetBundle(v.Context(), &remitv1.GetBundleRequest{Digest: query.Get("digest"), Team: data.Team})
	if err != nil {
		return page{}, err
	}
	// Someone who approves one candidate may read that bundle and no other.
	history, historyErr := c.authority.ListBundles(v.Context(), &remitv1.ListBundlesRequest{
		Team: data.Team, RootOnly: data.RootOnly, PageSize: pageSize, PageToken: v.pageToken(),
	})
	diff, diffErr := c.authority.DiffBundles(v.Context(), &remitv1.DiffBundlesRequest{Digest: b.GetDigest(), Base: data.Base, Team: data.Team})
	for _, err := range []error{historyErr, diffErr} {
		if err != nil && status.Code(err) != codes.PermissionDenied {
			return page{}, err
		}
	}
	data.Digest = b.GetDigest()
	data.Active = b.GetActive()
	data.InForce = data.Active || c.folderInForce(v, data.Team, b.GetFiles())
	data.History = history.GetActivations()
	data.Diff = diff
	data.showFiles(b.GetFiles(), query.Get("file"))
	return page{
		template: "bundle", Title: "Bundle", Section: "Bundle", Source: v.here("/bundle"), Every: seldom,
		Next: v.nextPage("/bundle", history.GetNextPageToken()), Teams: v.folderChoices(data), Data: data,
	}, nil
}

// folderInForce reports whether a team's folder in the active bundle has just these files.
func (c *console) folderInForce(v *visit, team string, files map[string][]byte) bool {
	if team == "" {
		return false
	}
	active, err := c.authority.GetBundle(v.Context(), &remitv1.GetBundleRequest{Team: team})
	return err == nil && maps.EqualFunc(active.GetFiles(), files, bytes.Equal)
}

// folderChoices has the page's own folders too, since an approver of changes reads all and oversees none.
func (v *visit) folderChoices(d bundleData) []choice {
	teams := slices.Concat(v.teamNames(), d.Folders)
	slices.Sort(teams)
	return v.teamChoices(slices.Compact(teams))
}

// showFiles lists the files of one part only. Those of a hundred teams would bury the page.
func (d *bundleData) showFiles(files bundle.Files, asked string) {
	d.Paths = slices.Sorted(maps.Keys(files))
	if d.Team == "" {
		parts := files.Split()
		d.Paths = slices.Sorted(maps.Keys(parts[""]))
		delete(parts, "")
		d.Folders = slices.Sorted(maps.Keys(parts))
	}
	for _, path := range slices.Concat([]string{asked, "remit.yaml"}, d.Paths) {
		if content, ok := files[path]; ok {
			d.Path = path
			d.Cut = len(content) > maxFileBytes
			d.Text = strings.ReplaceAll(string(content[:min(len(content), maxFileBytes)]), "\r\n", "\n")
			return
		}
	}
}

// Link is the address of the same part of another bundle.
func (d bundleData) Link(digest, base string) string {
	if d.RootOnly {
		return withQuery(bundlePath("", digest, base), "root", "on")
	}
	return bundlePath(d.Team, digest, base)
}

// FileLink is the address of this page with another file.
func (d bundleData) FileLink(path string) string {
	return withQuery(d.Link(d.Digest, d.Base), "file", path)
}

// diffLine is one line of a unified diff. Its first character says what became of it.
type diffLine struct{ Kind, Text string }

func diffLines(hunks string) []diffLine {
	var lines []diffLine
	for line := range strings.Lines(hunks) {
		kind := map[byte]string{'+': "added", '-': "removed", '@': "hunk"}[line[0]]
		lines = append(lines, diffLine{kind, strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")})
	}
	return lines
}
