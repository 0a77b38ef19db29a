package domain

// BuyerHash is 64-bit FNV-1a followed by MurmurHash3's finalizer, since FNV's low bits follow the last characters.
// It is part of the stored format: with another hash, buyers would lose their keys and limits.
func BuyerHash(userID string) uint64 {
	hash := uint64(14695981039346656037)
	for i := range len(userID) {
		hash = (hash ^ uint64(userID[i])) * 1099511628211
	}
	hash = (hash ^ hash>>33) * 0xff51afd7ed558ccd
	hash = (hash ^ hash>>33) * 0xc4ceb9fe1a85ec53
	return hash ^ hash>>33
}

// HomeSegment is the segment that keeps all of a buyer's reservations and keys.
func HomeSegment(userID string, segments int) int {
	return int(BuyerHash(userID) % uint64(segments))
}
