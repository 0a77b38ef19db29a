package esdbdouble

// SoftDelete hides a stream's events, as an operator's deletion does. $all keeps them.
func (d *Double) SoftDelete(name string) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	s := d.log.streams[name]
	s.firstKept = len(s.entries)
	d.log.streams[name] = s
	d.log.writeSystemEvent("$$"+name, "$metadata")
	d.replicate()
}

// Tombstone deletes a stream for good.
func (d *Double) Tombstone(name string) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.log.writeSystemEvent(name, "$streamDeleted")
	s := d.log.streams[name]
	s.tombstoned = true
	d.log.streams[name] = s
	d.replicate()
}
