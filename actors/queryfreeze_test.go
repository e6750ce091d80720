package actors

// Freeze holds up every query that reaches the node, and its tasks, until thaw is called.
func (a *App) Freeze() (thaw func()) {
	frozen, thawed := make(chan struct{}), make(chan struct{})
	go a.registry.Update(func() {
		close(frozen)
		<-thawed
	})
	<-frozen
	return func() { close(thawed) }
}
