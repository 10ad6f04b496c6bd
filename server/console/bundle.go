package console

import (
	"maps"
	"slices"
	"strings"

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
}

func (c *console) bundle(v *visit) (page, error) {
	query := v.URL.Query()
	b, err := c.authority.GetBundle(v.Context(), &remitv1.GetBundleRequest{Digest: query.Get("digest")})
	if err != nil {
		return page{}, err
	}
	history, err := c.authority.ListBundles(v.Context(), &remitv1.ListBundlesRequest{PageSize: pageSize, PageToken: v.pageToken()})
	data := bundleData{Digest: b.GetDigest(), Active: b.GetActive(), Paths: slices.Sorted(maps.Keys(b.GetFiles())), History: history.GetActivations()}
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
	}, err
}
