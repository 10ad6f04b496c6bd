package cli

import "github.com/spf13/cobra"

const maxPageSize = 1000

func addLimit(cmd *cobra.Command, limit *uint, usual uint) {
	cmd.Flags().UintVar(limit, "limit", usual, "list at most this `number`; 0 is all")
}

// collect fetches pages until it has limit items, or all if limit is zero. It returns the token of
// the page that would come next, if there is one.
func collect[T any](limit uint, fetch func(size int32, token string) ([]T, string, error)) (items []T, token string, err error) {
	for {
		size := uint(maxPageSize)
		if limit > 0 {
			size = min(size, limit-uint(len(items)))
		}
		var page []T
		page, token, err = fetch(int32(size), token)
		if err != nil {
			return nil, "", err
		}
		items = append(items, page...)
		if token == "" || limit > 0 && uint(len(items)) >= limit {
			return items, token, nil
		}
	}
}

// list prints a table with one row for each item, or says that there are none.
func list[T any](p *printer, items []T, none string, header []string, row func(T) []string) {
	if len(items) == 0 {
		p.linef("%s", none)
		return
	}
	rows := [][]string{header}
	for _, item := range items {
		rows = append(rows, row(item))
	}
	p.table(rows)
}

// more says so if a list was cut short.
func (p *printer) more(nextPageToken string) {
	if nextPageToken != "" {
		p.linef("There may be more; raise --limit, or set it to 0 for all.")
	}
}
