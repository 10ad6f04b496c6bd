package ledger

import (
	"context"
	"crypto/sha256"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
)

// Parts is a bundle with teams on its way into the ledger.
type Parts struct {
	// Digests gives that of each part, by its team's name.
	Digests map[string]string
	// New has the files of the parts that may not be stored yet, by their digests.
	New map[string]map[string][]byte
}

// StoreBundle keeps a bundle without making it active.
func (l *Ledger) StoreBundle(ctx context.Context, digest string, files map[string][]byte) error {
	return l.StoreParts(ctx, digest, files, Parts{})
}

// StoreParts is StoreBundle for a bundle that has either files or parts.
func (l *Ledger) StoreParts(ctx context.Context, digest string, files map[string][]byte, parts Parts) error {
	b := &pgx.Batch{}
	queueBundle(b, digest, files, parts)
	err := l.db.send(ctx, b)
	return while("storing a bundle", err)
}

func queueBundle(b *pgx.Batch, digest string, files map[string][]byte, parts Parts) {
	for _, part := range slices.Sorted(maps.Keys(parts.New)) {
		paths, contents := fileColumns(parts.New[part])
		hashes := column(contents, func(content *[]byte) []byte { return new(sha256.Sum256(*content))[:] })
		// In the order of hashes, two stores of the same contents cannot deadlock within a part.
		b.Queue(`INSERT INTO file_contents SELECT hash, coalesce(content, '') FROM unnest($1::bytea[], $2::bytea[]) f (hash, content)
			ORDER BY hash ON CONFLICT DO NOTHING`, hashes, contents)
		b.Queue(`INSERT INTO part_files SELECT $1, * FROM unnest($2::text[], $3::bytea[]) ON CONFLICT DO NOTHING`, part, paths, hashes)
	}
	paths, contents := fileColumns(files)
	b.Queue(`WITH new AS (INSERT INTO bundles (digest, parts) VALUES ($1, $4) ON CONFLICT DO NOTHING RETURNING digest)
		INSERT INTO bundle_files (digest, path, content)
		SELECT digest, path, coalesce(content, '') FROM new, unnest($2::text[], $3::bytea[]) f (path, content)`,
		digest, paths, contents, parts.Digests)
}

func fileColumns(files map[string][]byte) (paths []string, contents [][]byte) {
	paths = slices.Sorted(maps.Keys(files))
	return paths, column(paths, func(path *string) []byte { return files[*path] })
}

// selectBundleFiles gives the paths and contents of the bundle $1, however it is stored.
const selectBundleFiles = `SELECT path, content FROM bundle_files WHERE digest = $1
	UNION ALL SELECT CASE p.key WHEN '' THEN f.path ELSE 'teams/' || p.key || '/' || f.path END,
		(SELECT content FROM file_contents c WHERE c.hash = f.hash)
	FROM bundles b, jsonb_each_text(b.parts) p, LATERAL (SELECT path, hash FROM part_files WHERE part = p.value OFFSET 0) f WHERE b.digest = $1`

// BundleFiles reads a stored bundle, or returns ErrNotFound.
func (l *Ledger) BundleFiles(ctx context.Context, digest string) (map[string][]byte, error) {
	files := map[string][]byte{}
	if err := l.db.query(ctx, intoMap(files), selectBundleFiles, digest); err != nil {
		return nil, while("reading a bundle", err)
	}
	if len(files) == 0 {
		return nil, ErrNotFound
	}
	return files, nil
}

// BundleDigest completes the beginning of a digest, or returns ErrNotFound unless exactly one stored bundle has it.
func (l *Ledger) BundleDigest(ctx context.Context, prefix string) (string, error) {
	digests, err := collect(ctx, l.db, pgx.RowTo[string], `SELECT digest FROM bundles WHERE starts_with(digest, $1) LIMIT 2`, prefix)
	if err != nil {
		return "", err
	}
	if len(digests) != 1 {
		return "", ErrNotFound
	}
	return digests[0], nil
}

// Activation is one time that a bundle became active.
type Activation struct {
	Version int64
	Digest  string
	Time    time.Time
	// Actor is empty for the owner of the database. IntentID is set if the change was approved.
	Actor, IntentID string
	// Previous is the digest of the bundle that it replaced, or empty.
	Previous string
}

// Activations reads one page, newest first, below a version or with zero from the top.
func (l *Ledger) Activations(ctx context.Context, below int64, limit int) ([]Activation, error) {
	return l.ActivationsOf(ctx, nil, below, limit)
}

// ActivationsOf reads only those that changed a part, which is a team's name or empty for the root. Nil stands for any.
func (l *Ledger) ActivationsOf(ctx context.Context, part *string, below int64, limit int) ([]Activation, error) {
	// A bundle without teams is all root.
	const partOf = `(SELECT coalesce(parts->>$3, CASE $3 WHEN '' THEN digest END) FROM bundles WHERE digest = `
	return collect(ctx, l.db, pgx.RowToStructByPos[Activation], `SELECT version, digest, time, actor, intent_id, previous FROM (
			SELECT *, coalesce((SELECT digest FROM activations WHERE version < this.version ORDER BY version DESC LIMIT 1), '') previous FROM activations this) a
		WHERE (version < $1 OR $1 = 0) AND ($3::text IS NULL OR `+partOf+`a.digest) IS DISTINCT FROM `+partOf+`a.previous))
		ORDER BY version DESC LIMIT $2`, below, limit, part)
}
