package sse

// Done is closed when the hub is. Requests that wait without being streams end with it too.
func (h *Hub) Done() <-chan struct{} { return h.closed }
