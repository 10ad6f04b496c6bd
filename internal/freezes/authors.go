package freezes

import (
	"context"
	"slices"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
)

// authorsOf gives, by intent, the authors of its evidence. Only a freeze that names a principal can hold those.
func (s *Service) authorsOf(ctx context.Context, waiting []*intent.Intent, inForce []authority.FreezeOrder) (map[string][]authority.Author, error) {
	if !slices.ContainsFunc(inForce, func(f authority.FreezeOrder) bool { return f.Principal != "" }) {
		return nil, nil
	}
	demands := s.Authority.Bundle().Evidence
	authors := map[string][]authority.Author{}
	for _, in := range waiting {
		demand := demands[in.Action]
		if demand == nil {
			continue
		}
		list, err := s.Runs.AuthorsCitedBy(ctx, in.ID, *demand)
		if err != nil {
			return nil, err
		}
		authors[in.ID] = list
	}
	return authors, nil
}
