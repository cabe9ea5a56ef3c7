-- A bell, which the guards listen to.

function ring(self, place)
  self:emit("rang", place)
end

function shatter(self)
  self:free()
  self:defer("scatter", 12)
end

function scatter(self, shards)
  self.shards = shards
end

function wait_for_guard(self, guard)
  guard:rest()
  self:ring("the tower")
end
