package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/openapi"
	"github.com/remit/remit/internal/plaintext"
)

// openAPISource is the flags that name a document to draft actions from.
type openAPISource struct {
	document string
	options  openapi.Options
	flags    *pflag.FlagSet
}

type draftReport struct {
	Files     []string           `json:"files"`
	Actions   []string           `json:"actions"`
	LeftOut   []string           `json:"left_out"`
	Notes     []string           `json:"notes"`
	Variables []openapi.Variable `json:"variables"`
}

func (s *openAPISource) addTo(flags *pflag.FlagSet) {
	s.flags = flags
	flags.StringVar(&s.document, "from-openapi", "", "list the operations of the OpenAPI or Swagger `document` in this file or at this URL")
	flags.StringArrayVar(&s.options.Operations, "operation", nil, "draft an action from the operation with this `id`, in which * is any run of characters")
	flags.StringVar(&s.options.Name, "name", "", "the API's `name` in the bundle (default: from the document's title)")
}

func (s *openAPISource) given() bool {
	return s.flags.Changed("from-openapi") || s.flags.Changed("operation") || s.flags.Changed("name")
}

func (s *openAPISource) run(ctx context.Context, out *printer, dir string) error {
	if s.document == "" {
		return usagef("name a file or a URL with --from-openapi")
	}
	content, source, err := s.read(ctx)
	if err != nil {
		return err
	}
	document, err := openapi.Parse(content, source)
	if err != nil {
		return usagef("reading the document: %w", err)
	}
	if len(s.options.Operations) == 0 {
		out.operations(document.List())
		return nil
	}
	s.options.Into, err = bundleIfAny(dir)
	if err != nil {
		return err
	}
	draft, err := document.Draft(s.options)
	if err != nil {
		return usagef("nothing was written: %w", err)
	}
	if s.options.Into == nil && !exists(filepath.Join(dir, ".schemas")) {
		addSchemas(draft.Files)
	}
	written, err := writeNew(dir, draft.Files)
	if err != nil {
		return err
	}
	out.draft(dir, written, draft)
	return nil
}

// read gives the document, and the URL that served it. It reads one byte too many, for Parse to refuse.
func (s *openAPISource) read(ctx context.Context) ([]byte, url.URL, error) {
	if strings.HasPrefix(s.document, "http://") || strings.HasPrefix(s.document, "https://") {
		content, source, err := fetchDocument(ctx, s.document)
		if err != nil {
			return nil, source, fmt.Errorf("fetching the document: %w", err)
		}
		return content, source, nil
	}
	file, err := os.Open(s.document)
	if err != nil {
		return nil, url.URL{}, usagef("--from-openapi: %w", err)
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, openapi.MaxBytes+1))
	return content, url.URL{}, err
}

func fetchDocument(ctx context.Context, address string) ([]byte, url.URL, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, url.URL{}, err
	}
	request.Header.Set("Accept", "application/json, application/yaml, */*;q=0.1")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, url.URL{}, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, url.URL{}, fmt.Errorf("the answer was %s; if it needs a sign-in, save it and name the file", response.Status)
	}
	content, err := io.ReadAll(io.LimitReader(response.Body, openapi.MaxBytes+1))
	return content, *response.Request.URL, err
}

// bundleIfAny loads the bundle in a folder, or gives nil if there is none yet.
func bundleIfAny(dir string) (*bundle.Bundle, error) {
	files, err := bundle.Read(dir)
	if errors.Is(err, fs.ErrNotExist) && !exists(dir) || err == nil && len(files) == 0 {
		return nil, nil
	}
	b, err := loadFolder(dir)
	if err != nil {
		return nil, fmt.Errorf("a draft needs an empty folder, or a bundle that passes its check: %w", err)
	}
	return b, nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func (p *printer) operations(list []openapi.Listed) {
	p.show(map[string][]openapi.Listed{"operations": list}, func() {
		rows := [][]string{{"OPERATION", "REQUEST", "SUMMARY"}}
		for _, op := range list {
			summary := plaintext.Printable(op.Summary, 80)
			if op.LeftOut != "" {
				summary = "Cannot be drafted: " + op.LeftOut
			}
			rows = append(rows, []string{op.ID, op.Method + " " + plaintext.Printable(op.Path, 120), summary})
		}
		p.table(rows)
		p.linef("Nothing was written. Name those that you want with --operation.")
	})
}

func (p *printer) draft(dir string, written []string, draft *openapi.Draft) {
	report := draftReport{
		Files:     written,
		Actions:   draft.Actions,
		LeftOut:   append([]string{}, draft.LeftOut...),
		Notes:     append([]string{}, draft.Notes...),
		Variables: append([]openapi.Variable{}, draft.Variables...),
	}
	p.show(report, func() {
		for _, path := range written {
			p.linef("Wrote %s", path)
		}
		for _, problem := range draft.LeftOut {
			p.linef("Left out %s", problem)
		}
		for _, note := range draft.Notes {
			p.linef("Note: %s", note)
		}
		for _, variable := range draft.Variables {
			p.linef("Set %s: %s", variable.Name, variable.Holds)
		}
		p.linef("Every write needs an approval. Read the drafts, and then run: remit check %s", shellWord(dir))
	})
}
