#include "cluster/mailbox.h"

#include <sys/eventfd.h>

namespace ballast {

Mailbox::Mailbox() : bell_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot create an event descriptor") {}

void Mailbox::ring() const { eventfd_write(bell(), 1); }

void Mailbox::post(Letter letter) {
  {
    const std::scoped_lock lock(mutex_);
    letters_.push_back(std::move(letter));
  }
  ring();
}

std::vector<Mailbox::Letter> Mailbox::take() {
  eventfd_t rings = 0;
  eventfd_read(bell(), &rings);
  const std::scoped_lock lock(mutex_);
  return std::exchange(letters_, {});
}

}  // namespace ballast
