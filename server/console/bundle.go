package console

import (
	"maps"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// maxFileBytes is how much of one file a page shows.
const maxFileBytes = 256 << 10

type bundleData struct {
	Digest     string
	Active     bool
	Paths      []string
	Path, Text string
	Cut        bool
	History    []*remitv1.Activation
	// Diff is nil if the reader may not see the other bundle. Base is what the address named as that one.
	Diff *remitv1.DiffBundlesResponse
	Base string
}

func (c *console) bundle(v *visit) (page, error) {
	query := v.URL.Query()
	b, err := c.authority.GetBundle(v.Context(), &remitv1.GetBundleRequest{Digest: query.Get("digest")})
	if err != nil {
		return page{}, err
	}
	// Someone who approves one candidate may read that bundle and no other.
	history, historyErr := c.authority.ListBundles(v.Context(), &remitv1.ListBundlesRequest{PageSize: pageSize, PageToken: v.pageToken()})
	diff, diffErr := c.authority.DiffBundles(v.Context(), &remitv1.DiffBundlesRequest{Digest: b.GetDigest(), Base: query.Get("base")})
	for _, err := range []error{historyErr, diffErr} {
		if err != nil && status.Code(err) != codes.PermissionDenied {
			return page{}, err
		}
	}
	data := bundleData{
		Digest: b.GetDigest(), Active: b.GetActive(), Paths: slices.Sorted(maps.Keys(b.GetFiles())),
		History: history.GetActivations(), Diff: diff, Base: query.Get("base"),
	}
	for _, path := range slices.Concat([]string{query.Get("file"), "remit.yaml"}, data.Paths) {
		if content, ok := b.GetFiles()[path]; ok {
			data.Path = path
			data.Cut = len(content) > maxFileBytes
			data.Text = strings.ReplaceAll(string(content[:min(len(content), maxFileBytes)]), "\r\n", "\n")
			break
		}
	}
	return page{
		template: "bundle", Title: "Bundle", Section: "Bundle", Source: v.here("/bundle"), Every: seldom,
		Next: v.nextPage("/bundle", history.GetNextPageToken()), Data: data,
	}, nil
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
