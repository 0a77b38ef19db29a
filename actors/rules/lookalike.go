package rules

import (
	"strings"

	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// checkNewIDs refuses an item that people could not tell from another. Only the items from an index on are new: a
// sale may have earlier ones that look alike.
func checkNewIDs(items []*pb.Item, firstNew int) *pb.Refusal {
	if firstNew == len(items) {
		return nil
	}
	byAppearance := make(map[string]string, len(items))
	for index, item := range items {
		id := item.GetId()
		appearance := domain.Appearance(id)
		other, alike := byAppearance[appearance]
		byAppearance[appearance] = id
		switch visible := domain.Visible(id); {
		case index < firstNew:
		case appearance == "":
			return invalid("the item id %+q has no visible character", id)
		case strings.TrimSpace(visible) != visible:
			return invalid("the item id %q has space around it", id)
		case alike:
			return invalid("the item id %+q looks like %+q: they differ only by case, Unicode form, space around them or invisible characters", id, other)
		}
	}
	return nil
}
