#pragma once

#include <mpi.h>

#include <list>
#include <memory>
#include <span>
#include <thread>

#include "src/mpi/header.hpp"
#include "src/mpi/report.hpp"

namespace lamina::detail {

// lamina's duplicate of one communicator. All that happens on it is a sequence of steps that every rank takes, each of
// which starts with a Header. A rank joins a step with a collective, with an error, or by leaving. So ranks that
// disagree find out before any data moves, and none waits for one that will not come.
class Channel final : public Ranks {
 public:
  explicit Channel(MPI_Comm duplicate);

  void exchange(const Collective& op, const TensorList& operands, const TensorList& results) const override;

  // Makes an error the next step of each of this thread's channels that is in use, but for the one that it came over.
  static void announce(const std::exception_ptr& error, const Channel* source);
  // Takes steps until all ranks are leaving, and frees the duplicates.
  static void leave(std::span<Channel* const> channels);
  // They are never destroyed, since a graph may still name one.
  static std::list<Channel>& all();

  bool is_open() const { return communicator_ != MPI_COMM_NULL; }

  std::weak_ptr<const Ranks> users;

 private:
  // The step of an error, which its rank does not wait for.
  struct Failure {
    Header header;
    Report report;
    std::array<MPI_Request, 2> requests;
  };

  MPI_Request post(Header& header) const;
  MPI_Request post(Report& report) const;
  template <OneOf<Header, Report> Message>
  Message combined(Message message) const;
  void forget_finished_failures() const;
  // Null if the collective can go ahead.
  std::exception_ptr agree(const Collective& op, const TensorList& operands) const;

  MPI_Comm communicator_;
  std::thread::id thread_ = std::this_thread::get_id();
  mutable std::list<Failure> failures_;
};

}  // namespace lamina::detail
